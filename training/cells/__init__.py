"""The cell detector. Lengths are pixels of its input."""
