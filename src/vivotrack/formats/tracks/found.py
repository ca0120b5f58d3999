"""What a reader finds in a track file, and how it becomes `Tracks` once the user has had their say."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from vivotrack.core.calibration import Calibration
from vivotrack.core.field import FieldOfView
from vivotrack.core.provenance import Provenance
from vivotrack.core.tracks import KEY, Tracks
from vivotrack.video import VideoOptions
from vivotrack.video.calibrating import GIVEN, typical_rate


@dataclass
class Found:
    """The parts of `Tracks` as a file gives them. The table may hold two rows for one track and frame.

    Attributes
    ----------
    source
        Where the scale and the times came from, in words for the user.
    caveats
        Sentences on how the file was read. They are raised as warnings, and kept as notes.
    """

    table: pd.DataFrame
    source: str
    unit: Literal["px", "um"] = "px"
    calibration: Calibration = field(default_factory=Calibration)
    field_of_view: FieldOfView | None = None
    outlines: pd.DataFrame | None = None
    notes: tuple[str, ...] = ()
    provenance: Provenance | None = None
    caveats: list[str] = field(default_factory=list)

    def calibrated(self, given: VideoOptions) -> Tracks:
        table, unit, view = self._last_of_repeats(), self.unit, self.field_of_view
        known = self.calibration.model_dump()
        if given.pixel_size is not None:
            known |= {"pixel_size_um": np.broadcast_to(given.pixel_size, 2).tolist(), "pixel_size_source": GIVEN}
        if unit == "um" and (size_um := self.calibration.pixel_size_um or known["pixel_size_um"]):
            table, unit = table.assign(x=table.x / size_um[0], y=table.y / size_um[1]), "px"
        if given.fps is not None:
            known |= {"fps": given.fps, "fps_source": GIVEN}
            table = table.drop(columns="time_s", errors="ignore")
            view = view and view.timed(np.arange(view.frame_count) / given.fps)
        elif "time_s" in table and (view is None or view.times_s is None):
            table, rate = self._with_sound_times(table)
            if rate and not known["fps"]:
                known |= {"fps": rate, "fps_source": f"the times in {self.source}"}
        return Tracks(
            table, Calibration(**known), view, self.outlines, unit, (*self.notes, *self.caveats), self.provenance
        )

    def _last_of_repeats(self) -> pd.DataFrame:
        repeated = self.table.duplicated(KEY, keep="last")
        if repeated.any():
            track, frame = self.table.loc[repeated, KEY].iloc[0]
            self.caveats.append(
                f"{repeated.sum()} rows repeat a track and frame (the first: track {track}, frame {frame}); "
                "the last of each is kept."
            )
        return self.table[~repeated]

    def _with_sound_times(self, table: pd.DataFrame) -> tuple[pd.DataFrame, float | None]:
        """Give rows that were added by hand their frame's time, and drop times that do not rise with the frame."""
        known = table.groupby("frame").time_s.first().dropna()
        frames, times_s = known.index.to_numpy(), known.to_numpy()
        if len(known) < 2 or not (np.isfinite(times_s).all() and (np.diff(times_s) > 0).all()):
            if len(known) > 1:
                self.caveats.append(f"The times in {self.source} do not rise with the frame, and are not used.")
            return table.drop(columns="time_s"), None
        rate = typical_rate(np.diff(times_s) / np.diff(frames))
        beyond = table.frame - table.frame.clip(frames[0], frames[-1])
        return table.assign(time_s=table.time_s.fillna(np.interp(table.frame, frames, times_s) + beyond / rate)), rate


def stated_calibration(
    size_um: tuple[float | None, float | None], interval_s: float | None, source: str
) -> Calibration:
    """The calibration that another program stored, of which any part may be unknown."""
    known = {"pixel_size_um": size_um, "pixel_size_source": source} if all(size_um) else {}
    return Calibration.model_validate(known | ({"fps": 1 / interval_s, "fps_source": source} if interval_s else {}))
