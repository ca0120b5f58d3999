"""See, click and correct in napari. The plugin only calls `analysis` and `editing`: it tracks and measures nothing."""
