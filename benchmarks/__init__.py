"""Both papers' experiments, with the default trackers and the peers beside them. See docs/benchmarks.md."""
