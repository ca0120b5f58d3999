"""All that decides a result. It is small, pickles, and is stored as the run's record."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

import pandas as pd
from pydantic import Field

from vivotrack import cells, tissue
from vivotrack.core.errors import InputError
from vivotrack.core.method import Method
from vivotrack.core.provenance import CellType
from vivotrack.core.region import Region
from vivotrack.core.settings import Settings, refuse_unknown
from vivotrack.core.stereo import StereoOptions
from vivotrack.formats.steps import read_steps
from vivotrack.measures.definitions import DEFINITIONS, CellDefinitions, TissueDefinitions
from vivotrack.tissue.stereo import in_stereo
from vivotrack.video import Clip, VideoOptions, open_video
from vivotrack.video.eyes import refuse_if_stereo, split_eyes

Job = Literal["cells", "tissue"]
METHODS = {"cells": cells.METHODS, "tissue": tissue.METHODS}


class Run(Settings):
    """What to do with one video. `Run.plan` makes one with every default written out.

    Attributes
    ----------
    video, video_options
        The absolute path, or None for tracks with no video and for an array, and how to open it.
    stereo
        Where the right eye is, and the cameras' calibration itself, so that a repeat needs no third file.
    method, method_settings
        The tracker's name, or None for tracks from another program, and its settings.
    seeds
        Rows of `x, y` with optional `frame` and `track_id`, or None to find the targets.
    definitions
        The fields of `CellDefinitions` or `TissueDefinitions`.
    overlay, stabilise
        Whether to write overlay.mp4, and the region to hold still in stabilised.mp4.
    imported_from
        The name of the file that the tracks came from, if vivotrack did not make them.
    """

    job: Job
    video: Path | None = None
    video_options: VideoOptions = VideoOptions()
    # Left out of the record of one camera, which a study compares with those that it has stored.
    stereo: StereoOptions | None = Field(None, exclude_if=lambda stereo: stereo is None)
    method: str | None = None
    method_settings: dict[str, Any] = Field(default_factory=dict)
    seeds: list[dict[str, float]] | None = None
    region: Region | None = None
    definitions: dict[str, Any] = Field(default_factory=dict)
    overlay: bool = False
    stabilise: Region | None = None
    imported_from: str | None = None

    @classmethod
    def plan(
        cls,
        job: Job,
        video: str | Path | None,
        video_options: VideoOptions | Mapping[str, Any] | None = None,
        *,
        method: str | Method | None = None,
        settings: Mapping[str, Any] | None = None,
        seeds: pd.DataFrame | None = None,
        region: Region | None = None,
        overlay: bool = False,
        stabilise: Region | None = None,
        stereo: StereoOptions | None = None,
    ) -> Self:
        """Check the choices, without opening the video, and fill in the defaults.

        Parameters
        ----------
        video_options
            The keywords of `open_video`.
        settings
            The method's settings and the measures' definitions together, by name. A name that both have, such as
            `cell_diameter_um`, sets both.
        seeds
            A table of `x, y` with optional `frame` and `track_id`.
        """
        settings, fields = settings or {}, type(METHODS[job].choose(method)).model_fields
        refuse_unknown(settings, {**fields, **DEFINITIONS[job].model_fields})
        tracker = METHODS[job].choose(method, **{name: settings[name] for name in settings if name in fields})
        if METHODS[job].get(tracker.name) is not type(tracker):
            raise InputError(
                f"a run's record could not name {type(tracker).__name__}: give it a name of its own, and an entry "
                f"point of that name in the group {METHODS[job].group}"
            )
        if seeds is not None and getattr(tracker, "examples", None) is not None:
            raise InputError("seeds follow just those cells, and examples find all that are like them: give only one")
        if stereo is not None and job != "tissue":
            raise InputError("only tissue is tracked in stereo: leave out the second eye")
        given = tracker.model_dump(exclude_none=True) | dict(settings)
        run = cls(
            job=job,
            video=video and Path(video).expanduser().absolute(),
            video_options=VideoOptions(**dict(video_options or {})),
            method=tracker.name,
            method_settings=tracker.model_dump(mode="json"),
            seeds=None if seeds is None else _given_cells(seeds),
            region=region,
            overlay=overlay,
            stabilise=stabilise,
            stereo=stereo,
        ).with_right(stereo.right if stereo else None)
        return run.redefined({name: given[name] for name in given if name in DEFINITIONS[job].model_fields})

    def redefined(self, changes: Mapping[str, Any]) -> Self:
        """The same run with some of the measures' definitions changed."""
        if isinstance(steps := changes.get("steps"), str | Path):  # the record keeps what the file holds
            changes = {**changes, "steps": read_steps(Path(steps).expanduser())}
        definitions = DEFINITIONS[self.job](**self.definitions | dict(changes))
        return self.model_copy(update={"definitions": definitions.model_dump(mode="json")})

    def on_video(self, video: Path, cell_type: CellType | None) -> Self:
        """The same run on a video that may be another one, to which marks do not apply but what they taught does."""
        learnt = {"examples": cell_type.model_dump()} if cell_type else {}
        return self.model_copy(update={"video": video, "method_settings": self.method_settings | learnt})

    @property
    def right(self) -> Path | None:
        """The right eye's video, if it is a file of its own."""
        return self.stereo.right if self.stereo else None

    def with_right(self, right: str | Path | None) -> Self:
        """The same run with the right eye's video in another place, if one is given."""
        if right is None:
            return self
        if self.stereo is None or self.stereo.right is None:
            raise InputError("this run had no second video: leave out --right")
        stereo = self.stereo.model_copy(update={"right": Path(right).expanduser().absolute()})
        return self.model_copy(update={"stereo": stereo})

    def tracker(self) -> Method | None:
        """The method with its settings. In a stereo run it adds depth to the tracks."""
        if self.method is None:
            return None
        method = METHODS[self.job].choose(self.method, **self.method_settings)
        if self.stereo is None or self.stereo.layout == "single":
            return method
        return in_stereo(method, self._open_eyes, self.stereo.calibration, self.stereo.distance_mm)

    def measure_definitions(self) -> CellDefinitions | TissueDefinitions:
        """The definitions to measure by. Clicked cells are only some of the cells, unless the user says otherwise."""
        definitions = DEFINITIONS[self.job](**self.definitions)
        if isinstance(definitions, CellDefinitions) and definitions.all_cells_tracked is None:
            return definitions.model_copy(update={"all_cells_tracked": self.seeds is None})
        return definitions

    def open_video(self) -> Clip:
        """The video to track in: of a stereo pair, the left eye. A stereo file that was not said to be is refused."""
        clip = self.open_tracked_video()
        if self.job == "tissue" and self.method is not None and self.stereo is None:
            refuse_if_stereo(clip)
        return clip

    def open_tracked_video(self) -> Clip:
        """The video in whose pixels the run's tracks lie."""
        if self.stereo is None or self.stereo.right is not None or self.stereo.layout == "single":
            return self._opened(self.video)
        return self._open_eyes()[0]

    def _open_eyes(self) -> tuple[Clip, Clip]:
        stereo, first = self.stereo or StereoOptions(), self._opened(self.video)
        return (first, self._opened(stereo.right)) if stereo.right else split_eyes(first, stereo.layout)

    def _opened(self, path: Path | None) -> Clip:
        if path is None:
            raise InputError("these tracks have no video file on record: give --video")
        return open_video(path, **self.video_options.model_dump())


def _given_cells(table: pd.DataFrame) -> list[dict[str, float]]:
    return [{name: value for name, value in row.items() if pd.notna(value)} for row in table.to_dict("records")]
