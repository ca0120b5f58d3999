"""Draw results as a page and as figures."""
