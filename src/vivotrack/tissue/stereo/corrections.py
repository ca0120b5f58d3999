"""A point that was moved by hand no longer has the depth that was measured for it."""

from dataclasses import replace

import numpy as np

from vivotrack.core.stereo import StereoCalibration
from vivotrack.core.tracks import DEPTH_COLUMNS, IN_SPACE, Tracks
from vivotrack.tissue.stereo.rectification import Camera

_MOVED_PX = 0.5  # well above a spreadsheet's rounding


def without_stale_depth(tracks: Tracks, calibration: StereoCalibration | None) -> Tracks:
    """Empty the depth of every row whose `x, y` is not where the left eye would see that depth."""
    table = tracks.table
    if calibration is not None and set(IN_SPACE) <= set(table):
        lens = np.array(calibration.left_matrix), np.array(calibration.left_distortion)
        x, y, z = table[IN_SPACE].to_numpy(float).T
        seen_at = Camera(*lens, np.eye(3), np.eye(3)).to_stored(np.column_stack([x / z, y / z]))
        off_px = np.linalg.norm(seen_at - table[["x", "y"]].to_numpy(), axis=1)
    elif {"x_right", "disparity_px"} <= set(table):
        off_px = (table.x - table.x_right - table.disparity_px).abs().to_numpy()
    else:
        return tracks
    if not (is_moved := off_px > _MOVED_PX).any():
        return tracks
    emptied = {name: table[name].mask(is_moved) for name in DEPTH_COLUMNS if name in table}
    note = f"Rows that were moved by hand have no depth ({is_moved.sum():,} of them)."
    return replace(tracks, table=table.assign(**emptied), notes=(*tracks.notes, note))
