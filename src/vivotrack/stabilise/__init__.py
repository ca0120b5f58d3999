"""Register frames on the tissue."""
