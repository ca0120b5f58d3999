"""See, click and correct in napari."""
