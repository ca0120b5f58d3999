"""The area, perimeter and strain of margins that were followed on tissue."""

import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.core.runs import run_starts
from vivotrack.core.tracks import IN_SPACE, KEY
from vivotrack.measures.points import Points

LEAST_SEEN_SHARE = 0.5  # of the vertices; with less, the outline is mostly the mesh's estimate


def outlines_over_time(outlines: pd.DataFrame, points: Points) -> pd.DataFrame:
    """One row per outline and frame. Where too little of it was seen, its measures are NaN."""
    recording, unit = points.recording, points.recording.length_unit
    outlines = outlines.sort_values(KEY, kind="stable")
    if points.in_space:
        corners = outlines.reindex(columns=IN_SPACE).to_numpy(float)
    else:
        corners = np.column_stack([outlines[["x", "y"]].to_numpy() * recording.pixel, np.zeros(len(outlines))])
    starts = run_starts(outlines.track_id.to_numpy() * (outlines.frame.max() + 1) + outlines.frame.to_numpy())
    counts = np.diff(starts, append=len(corners))
    following = np.arange(1, len(corners) + 1)
    following[starts + counts - 1] = starts

    def total(values: Array) -> Array:
        return np.asarray(np.add.reduceat(values, starts))

    seen_share = total(np.asarray(outlines.get("visible", np.ones(len(corners))), float)) / counts
    area = np.linalg.norm(total(np.cross(corners, corners[following])), axis=1) / 2
    perimeter = total(np.linalg.norm(corners[following] - corners, axis=1))
    table = outlines[KEY].iloc[starts].reset_index(drop=True)
    sizes = pd.DataFrame({"area": area, "perimeter": perimeter})
    at_first = sizes.groupby(table.track_id).transform("first")
    sizes[seen_share < LEAST_SEEN_SHARE] = np.nan
    times = pd.Series(np.nan if recording.no_rate else points.times).reindex(table.frame).to_numpy()
    columns = {"time_s": times, "seen_share": seen_share}
    columns |= {f"area_{unit}2": sizes.area, f"perimeter_{unit}": sizes.perimeter}
    return table.assign(
        **columns, area_ratio=sizes.area / at_first.area, perimeter_strain=sizes.perimeter / at_first.perimeter - 1
    )


def outline_summaries(over_time: pd.DataFrame, unit: str) -> list[dict[str, float | None]]:
    """For each outline, its size when it was first seen and its extremes."""
    summaries = over_time.groupby("track_id", as_index=False).agg(
        **{name: (name, "first") for name in (f"area_{unit}2", f"perimeter_{unit}")},
        **{f"{name}_{end}": (name, end) for name in ("area_ratio", "perimeter_strain") for end in ("min", "max")},
        measured_share=("area_ratio", lambda ratios: ratios.notna().mean()),
    )
    return list(summaries.astype(object).where(summaries.notna(), None).to_dict("records"))
