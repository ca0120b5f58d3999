"""Read and write tracks, seeds and tables."""
