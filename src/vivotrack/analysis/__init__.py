"""One video to one results folder."""
