"""Give an adherent cell one track, though a passing cell has carried its track off or left another on it."""

import math
from typing import NamedTuple

import numpy as np

from vivotrack.cells.residual.pieces import Piece, chained, runs, unlikeness, usual_look
from vivotrack.cells.residual.whitening import RADIUS_PX
from vivotrack.core.arrays import Array

_STAY_FRAMES = 60  # at least
_STILL_PX = 0.3 * RADIUS_PX
_SAME_PLACE_PX = 0.6 * RADIUS_PX
_LONGEST_ABSENCE_FRAMES, _LONGEST_OVERLAP_FRAMES = 450, 90
_MOST_UNLIKE = 0.5

_Cut = tuple[int, int]  # a track, and the frame after which it is cut


class _Stay(NamedTuple):
    """A stretch of one track in which it keeps to one place."""

    first: int
    last: int
    track: int
    place: Array
    look: Array


def undoubled(tracks: list[Piece], clicked: set[int]) -> list[Piece]:
    """Where two tracks stay long in one place they share one cell, so that stretch is cut out of the later one."""
    doubled: dict[int, list[tuple[int, int]]] = {}
    open_stays: list[_Stay] = []
    for stay in _all_stays(tracks):
        open_stays = [old for old in open_stays if old.last - stay.first >= _LONGEST_OVERLAP_FRAMES]
        last = min(max((old.last for old in open_stays if _share_a_place(old, stay)), default=-1), stay.last)
        if last - stay.first >= _LONGEST_OVERLAP_FRAMES and not tracks[stay.track].holds_any(clicked):
            doubled.setdefault(stay.track, []).append((stay.first, last))
        open_stays.append(stay)
    parts = []
    for i, rest in enumerate(tracks):
        for first, last in doubled.get(i, []):
            parts.append(rest.split(first - 1)[0])
            rest = rest.split(last)[1]
        parts.append(rest)
    return chained(parts, [])


def rehomed(tracks: list[Piece]) -> list[Piece]:
    """Join each stay to a later one of the same look in the same place. What lay between becomes loose pieces."""
    cuts: dict[int, list[int]] = {}
    joins = []
    open_stays: list[_Stay] = []
    for stay in _all_stays(tracks):
        open_stays = [old for old in open_stays if stay.first - old.last < _LONGEST_ABSENCE_FRAMES]
        for i, old in enumerate(open_stays):
            if _continues(old, stay):
                if old.track != stay.track:
                    parting = min(old.last, stay.first - 1)
                    cuts.setdefault(old.track, []).append(parting)
                    cuts.setdefault(stay.track, []).append(stay.first - 1)
                    joins.append(((old.track, parting), (stay.track, stay.first - 1)))
                del open_stays[i]
                break
        open_stays.append(stay)
    return _rejoined(tracks, cuts, joins)


def _all_stays(tracks: list[Piece]) -> list[_Stay]:
    """In the order in which they begin."""
    long_enough = ((i, track) for i, track in enumerate(tracks) if track.last - track.first >= _STAY_FRAMES)
    return sorted((stay for i, track in long_enough for stay in _stays(i, track)), key=lambda stay: stay[:3])


def _stays(index: int, track: Piece) -> list[_Stay]:
    path, first = track.path, track.first
    is_still = np.hypot(*(path[_STAY_FRAMES:] - path[:-_STAY_FRAMES]).T) < _STILL_PX
    covered = np.convolve(is_still, np.ones(_STAY_FRAMES + 1)) > 0.5 if is_still.any() else is_still
    stays = []
    for start, stop in runs(covered):
        _, verdicts = track.between(first + start, first + stop)
        if len(verdicts):
            look = usual_look(verdicts)
            stays.append(_Stay(first + start, first + stop - 1, index, np.median(path[start:stop], axis=0), look))
    return stays


def _share_a_place(old: _Stay, new: _Stay) -> bool:
    return math.dist(old.place, new.place) < _SAME_PLACE_PX


def _continues(old: _Stay, new: _Stay) -> bool:
    is_after = new.first > max(old.last - _LONGEST_OVERLAP_FRAMES, old.first)
    return is_after and _share_a_place(old, new) and unlikeness(old.look, new.look) < _MOST_UNLIKE


def _rejoined(tracks: list[Piece], cuts: dict[int, list[int]], joins: list[tuple[_Cut, _Cut]]) -> list[Piece]:
    """Cut tracks after the given frames. A join leads from the part before one cut to the part after another."""
    parts: list[Piece] = []
    before, after = {}, {}
    for i, rest in enumerate(tracks):
        for frame in sorted(set(cuts.get(i, []))):
            part, rest = rest.split(frame)
            before[i, frame], after[i, frame] = len(parts), len(parts) + 1
            parts.append(part)
        parts.append(rest)
    return chained(parts, [(before[end], after[start]) for end, start in joins])
