"""One moment in the user's work, and the steps that lead to the next. It needs no Qt."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd

from vivotrack import analysis
from vivotrack.analysis.run import METHODS, Job, Run
from vivotrack.core.calibration import Calibration
from vivotrack.core.errors import InputError
from vivotrack.core.field import FieldOfView
from vivotrack.core.method import Method
from vivotrack.core.progress import Progress
from vivotrack.core.provenance import CellType
from vivotrack.core.region import Region
from vivotrack.core.seeds import checked_seeds
from vivotrack.core.tracks import Tracks
from vivotrack.editing import Draft, add_tracks, splice_track
from vivotrack.video import Clip

Seed = tuple[float, float, int]
_DRAWN = ("vessel_outlines", "outlines")  # settings of a method that are drawn on the picture


@dataclass(frozen=True, eq=False)
class State:
    """Everything that undo brings back. Each change makes a new state, which shares what did not change.

    Attributes
    ----------
    video
        None for results whose video cannot be found.
    automatic
        The tracks before the first correction, or None while there has been none.
    seeds, examples, region, vessel_outlines, outlines
        What the user has marked for the next tracking.
    cell_type
        What the opened result had from another video's examples. It holds until it is cleared or others are marked.
    """

    run: Run
    video: Clip | None
    draft: Draft
    automatic: Draft | None = None
    seeds: tuple[Seed, ...] = ()
    examples: tuple[Seed, ...] = ()
    cell_type: CellType | None = None
    region: Region | None = None
    vessel_outlines: tuple[Region, ...] = ()
    outlines: tuple[Region, ...] = ()

    @classmethod
    def reopened(cls, found: analysis.Reopened) -> Self:
        """With the marks that the result was tracked from."""
        run, settings = found.run, found.run.tracker()
        automatic = None if found.automatic is None else Draft.of(found.automatic)
        state = cls(run, found.video, Draft.of(found.tracks), automatic, region=run.region)
        drawn: dict[str, Any] = {
            name: tuple(map(Region.polygon, getattr(settings, name, None) or ())) for name in _DRAWN
        }
        if isinstance(examples := getattr(settings, "examples", None), CellType):
            return replace(state, cell_type=examples, **drawn)
        return replace(state, examples=tuple((x, y, int(frame)) for x, y, frame in examples or ()), **drawn)

    @classmethod
    def untracked(cls, video: Clip) -> Self:
        field = FieldOfView.of(video)
        draft = Draft.of(Tracks(checked_seeds([], field), video.calibration, field))
        return cls(Run(job="cells", video=video.path, video_options=video.options), video, draft)

    @property
    def has_result(self) -> bool:
        return self.run.method is not None or self.run.imported_from is not None

    @property
    def uncorrected(self) -> Draft:
        return self.automatic or self.draft

    def corrected(self, edit: Callable[[Tracks], Tracks], *track_ids: int) -> Self:
        return replace(self, draft=self.draft.after(edit, *track_ids), automatic=self.uncorrected)

    def calibrated(self, **given: Any) -> Self:
        """The state with another `pixel_size` or `fps`, as if the video had been opened with it."""
        run = self.run.model_copy(update={"video_options": self.run.video_options.model_copy(update=given)})
        self.video_for("calibrating")
        video, blank = run.open_video(), self.draft.blank
        names = ("fps", "fps_source") if "fps" in given else ("pixel_size_um", "pixel_size_source")
        calibration = Calibration(**blank.calibration.model_dump() | video.calibration.model_dump(include=set(names)))
        field = blank.field and blank.field.timed(video.times_s) if "fps" in given else blank.field
        draft = replace(self.draft, blank=replace(blank, calibration=calibration, field=field))
        return replace(self, run=run, video=video, draft=draft)

    def tracked(self, job: Job, method: Method, progress: Progress) -> Self:
        """Follow the seeds, or find the targets. The definitions that the user has changed carry over."""
        video = self.video_for("tracking")
        seeds = pd.DataFrame(self.seeds, columns=["x", "y", "frame"]) if self.seeds else None
        drawn = {name: [region.corners for region in getattr(self, name)] for name in _DRAWN}
        for name, marks in ({"examples": self.examples or self.cell_type} | drawn).items():
            if (setting := type(method).model_fields.get(name)) is not None:
                method = METHODS[job].choose(method, **{name: marks or setting.default})
            elif marks:
                what = name.replace("_", " ")
                raise InputError(f"the method {method.name} takes no {what}: choose another, or press Clear")
        stereo = self.run.stereo if job == "tissue" else None
        path = self.run.video if stereo else video.path
        run = Run.plan(job, path, video.options, method=method, seeds=seeds, region=self.region, stereo=stereo)
        if job == self.run.job:
            definitions = type(run.measure_definitions())(**self.run.definitions).model_dump(exclude_defaults=True)
            if self.vessel_outlines:  # the number of a vessel that was found says nothing of those drawn
                definitions.pop("chosen_vessel", None)
            run = run.redefined({name: value for name, value in definitions.items() if not getattr(method, name, None)})
        tracks = (run.tracker() or method).run(video, seeds, self.region, progress)
        draft = Draft.of(replace(tracks, notes=(*video.notes, *tracks.notes)))
        return replace(self, run=run, draft=draft, automatic=None)

    def with_missed(self, seed: Seed, progress: Progress) -> Self:
        """Follow one more target, with the method that made the rest."""
        missed = self._follow(seed, progress)
        return self.corrected(lambda tracks: add_tracks(tracks, missed, self.draft.free_id))

    def tracked_again(self, track_id: int, frame: int, progress: Progress) -> Self:
        """Replace the rest of a track with what the method finds from its point in this frame."""
        track = self.draft.by_id[track_id]
        if (row := track.row_at(frame)) is None:
            raise InputError(f"track {track_id} has no point in frame {frame}: place one with Move point first")
        again = self._follow((float(track.x[row]), float(track.y[row]), frame), progress)
        return self.corrected(lambda tracks: splice_track(tracks, track_id, frame, again), track_id)

    def save(self, folder: Path, overwrite: bool, progress: Progress) -> analysis.Result:
        automatic = None if self.automatic is None else self.automatic.tracks()
        tracks = self.draft.tracks()
        return analysis.save(
            self.run, tracks, folder, video=self.video, automatic=automatic, overwrite=overwrite, progress=progress
        )

    def video_for(self, purpose: str) -> Clip:
        if self.video is None:
            raise InputError(f"{purpose} needs the video that the tracks were made from: press Find the video")
        return self.video

    def _follow(self, seed: Seed, progress: Progress) -> Tracks:
        method = self.run.tracker() or METHODS[self.run.job].choose()
        found = method.run(self.video_for("tracking"), [seed], None, progress)
        if found.table.visible.sum() == 0:
            raise InputError("nothing could be followed from there: click nearer the middle of the target")
        return found
