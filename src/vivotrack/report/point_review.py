"""Which points on tissue were covered, out of view or lost, and when."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from vivotrack.core.tracks import Tracks
from vivotrack.measures.result import Measures
from vivotrack.measures.review import SEEN, STATUSES, statuses
from vivotrack.report import colours
from vivotrack.report.plotting import WIDE, Plot, drawing
from vivotrack.report.table import Column, Subset, TargetTable

MOST_STEPS = 1500
_SEEN_ON_WHITE = "#bfe8df"


class StatusCount(NamedTuple):
    """How many points had a status at some time and in the last frame, and its share of all rows."""

    ever: int
    at_end: int
    percent: float


class PointReview(NamedTuple):
    """`counts` has each status that occurs."""

    counts: dict[str, StatusCount]
    always_seen_count: int
    table: TargetTable
    plots: list[Plot]


def point_review(tracks: Tracks, measures: Measures) -> PointReview:
    per_point, per_frame, first_frames, last_status, times_s = _tally(tracks)
    present = [name for name in STATUSES if name in per_point]
    unseen = [name for name in present if name != SEEN]
    counts = {
        name: StatusCount(
            int(per_point[name].gt(0).sum()),
            int(per_frame[name].iloc[-1]),
            100 * per_point[name].sum() / len(tracks.table),
        )
        for name in present
    }
    plots = [_over_time(per_frame[present], times_s, measures)] if unseen and len(per_frame) > 1 else []
    always_seen_count = int(per_point[unseen].sum(axis=1).eq(0).sum())
    return PointReview(counts, always_seen_count, _table(per_point, first_frames[unseen], last_status, measures), plots)


def _tally(tracks: Tracks) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame, pd.Series, pd.Series]:
    """Each status's rows by point and by frame, and its first frame by point; the last statuses; the frames' times."""
    of_points, last_statuses, per_frame, times_s = [], [], pd.DataFrame(), pd.Series(dtype=float)
    for part in tracks.parts():
        rows = part[["track_id", "frame"]].assign(status=statuses(part, tracks.field))
        of_points.append(rows.groupby(["track_id", "status"], observed=True).frame.agg(["size", "min"]))
        last_statuses.append(rows.groupby("track_id").status.last().astype(str))
        by_frame = rows.groupby(["frame", "status"], observed=True).size().unstack(fill_value=0)
        per_frame = per_frame.add(by_frame, fill_value=0).fillna(0)
        times_s = times_s.combine_first(part.groupby("frame").time_s.first())
    by_point = pd.concat(of_points)
    per_point, first_frames = by_point["size"].unstack(fill_value=0), by_point["min"].unstack()
    return per_point, per_frame, first_frames, pd.concat(last_statuses), times_s


def _table(
    per_point: pd.DataFrame, first_frames: pd.DataFrame, last_status: pd.Series, measures: Measures
) -> TargetTable:
    unseen, seen_percent = list(first_frames), 100 * per_point.get(SEEN, 0) / per_point.sum(axis=1)
    points = pd.DataFrame({"last_status": last_status, "seen_percent": seen_percent, **first_frames})
    length, symbol = measures.recording.length_unit, measures.recording.length_symbol
    measured = [
        Column(f"displacement_max_{length}", "Peak displacement", symbol),
        Column(f"deformation_max_{length}", "Peak deformation", symbol),
    ]
    points = points.join(measures.table.set_index("track_id").filter([column.name for column in measured]))
    points = points.reset_index(names="track_id")
    columns = [
        Column("track_id", "Point"),
        Column("last_status", "At the end"),
        Column("seen_percent", "Seen", "% of frames"),
        *(Column(name, f"First {name}", "frame", "frame") for name in unseen),
        *measured,
    ]
    subsets = {name: Subset(f"{name.capitalize()} at some time", points[name].notna()) for name in unseen}
    return TargetTable("points.csv", points, columns, subsets)


def _over_time(per_frame: pd.DataFrame, times_s: pd.Series, measures: Measures) -> Plot:
    is_timed = not measures.recording.no_rate
    times = times_s if is_timed else per_frame.index.to_series()
    # Each step shows its worst frame, so that a brief loss is not passed over.
    steps = np.arange(len(per_frame)) // -(-len(per_frame) // MOST_STEPS)
    worst = per_frame.drop(columns=SEEN, errors="ignore").sum(axis=1).groupby(steps).idxmax()
    edges = np.append(times.groupby(steps).first(), times.iloc[-1] + measures.recording.interval)
    names = [name for name in reversed(STATUSES) if name in per_frame]  # the unseen lie on the axis, to be read off
    tops = per_frame.loc[worst, names].cumsum(axis=1)
    caption = "How many points were in each state, stacked. Only those that were seen are measured."
    with drawing("points-seen", "Points seen and unseen", caption, WIDE) as (plot, axes):
        for name in reversed(names):
            tint = _SEEN_ON_WHITE if name == SEEN else colours.OF_STATUS[name]
            axes.stairs(tops[name], edges, fill=True, color=tint, label=name)
        axes.set(xlabel="Time (s)" if is_timed else "Frame", ylabel="Points", xlim=edges[[0, -1]])
        axes.locator_params(axis="y", integer=True)
        axes.legend()
    return plot
