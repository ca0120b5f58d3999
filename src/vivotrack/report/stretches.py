"""Which stretches of the file were analysed, and which were left out."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from vivotrack.core.runs import run_starts
from vivotrack.report.subject import Subject


class Stretch(NamedTuple):
    """Frames up to but not including `stop`, as the report counts them: those before the part read are negative."""

    start: int
    stop: int
    is_analysed: bool
    label: str
    is_read: bool = True


def stretches_of(subject: Subject) -> list[Stretch]:
    """The whole file in order, as far as it is known."""
    if (field := subject.tracks.field) is None:
        return []
    labels = np.full(field.frame_count, "in no view" if field.views else "analysed", object)
    for number, view in enumerate(field.views, 1):
        label = f"view {number}" + ("" if view.returns_to is None else f", back at view {view.returns_to + 1}")
        labels[view.start : view.stop] = label if len(field.views) > 1 else "analysed"
    for lapse in field.lapses:
        labels[lapse.start : lapse.stop] = lapse.reason
    is_observed, edges = field.observed(), [*run_starts(labels).tolist(), field.frame_count]
    read = [Stretch(start, stop, bool(is_observed[start]), labels[start]) for start, stop in pairwise(edges)]
    first = subject.first_frame or 0
    before = Stretch(-first, 0, False, "before the stretch chosen", is_read=False)
    after = Stretch(field.frame_count, (subject.stored_count or 0) - first, False, "after the stretch chosen", False)
    return [stretch for stretch in (before, *read, after) if stretch.stop > stretch.start]
