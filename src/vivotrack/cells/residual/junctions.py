"""Carry tracks on from the strip of one segment into that of the next."""

from itertools import pairwise

import numpy as np

from vivotrack.cells.layout import Layout
from vivotrack.core.arrays import Array
from vivotrack.fields.survey import Survey
from vivotrack.linking import Gaps, join

_SCATTER_DIAMETERS = 0.3  # a cell turns in a junction, and so strays from any steady course
_NEAR_RADII = 3.0  # a track that begins this near to another segment may have come from it


def through_junctions(by_strip: list[list[Array]], layout: Layout, survey: Survey, gaps: Gaps) -> list[list[Array]]:
    """For each track's sightings, strip by strip, those of the whole track that it is a part of.

    Where strips overlap, the lumen that a sighting lies deepest in keeps it. Parts of one track share an array.
    """
    if len(by_strip) == 1:
        return by_strip
    parts, owners, may_continue = [], [], []
    for strip, tracks in enumerate(by_strip):
        for number, seen in enumerate(tracks):
            depths = layout.depths(seen["place"])
            if (is_own := depths.argmax(axis=0) == strip).any():
                parts.append(seen[is_own])
                owners.append((strip, number))
                may_continue.append(np.delete(depths[:, is_own.argmax()], strip).max() > -_NEAR_RADII)
    wholes = [[seen[:0] for seen in tracks] for tracks in by_strip]
    if not parts:
        return wholes
    rows, first = np.concatenate(parts), np.cumsum([0, *map(len, parts[:-1])])
    place = rows["place"] / (2 * survey.pictures.radius_px) @ np.array([1, 1j])
    time_s, interval_s = survey.clock.times_s[rows["frame"]], survey.clock.interval_s
    for chain in join(time_s, place, first, np.array(may_continue), _SCATTER_DIAMETERS, interval_s, gaps):
        later = (parts[j][parts[j]["frame"] > parts[i]["frame"][-1]] for i, j in pairwise(chain))
        whole = np.concatenate([parts[chain[0]], *later])
        for strip, number in (owners[i] for i in chain):
            wholes[strip][number] = whole
    return wholes
