"""Compare tracks with the truth."""
