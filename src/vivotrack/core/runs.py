"""Flat arrays in which the rows of each track stand together."""

import numpy as np

from vivotrack.core.arrays import Array


def run_starts(labels: Array) -> Array:
    """Where each run of equal labels begins."""
    return np.flatnonzero(np.concatenate([[True], labels[1:] != labels[:-1]])[: len(labels)])


def spans(starts: Array, counts: Array) -> Array:
    """The ranges of `counts` indices from `starts`, one after another."""
    return np.asarray(np.arange(counts.sum()) + np.repeat(starts - np.cumsum(counts) + counts, counts))
