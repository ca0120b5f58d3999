"""Correct tracks by hand."""
