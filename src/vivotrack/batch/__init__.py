"""A study: many videos to one report."""
