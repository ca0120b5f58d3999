"""What a tracker is: settings that can be run on a video."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

from vivotrack.core.errors import InputError
from vivotrack.core.limits import MIN_TRACKED_SIDE_PX
from vivotrack.core.progress import Progress
from vivotrack.core.settings import Settings

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints

    import pandas as pd

    from vivotrack.core.region import Region
    from vivotrack.core.tracks import Tracks
    from vivotrack.core.video import Video


class Method(Settings):
    """A tracker's settings. Its module imports neither numba nor pandas until `track` is called.

    Attributes
    ----------
    name
        What users call it.
    sentence
        How it works, to follow "Cells were tracked" or "Points were tracked" in a Methods paragraph.
    needs_seeds
        Whether it can only follow clicked targets.
    """

    name: ClassVar[str]
    sentence: ClassVar[str]
    needs_seeds: ClassVar[bool] = False

    @abstractmethod
    def track(self, video: Video, seeds: pd.DataFrame | None, region: Region | None, progress: Progress) -> Tracks:
        """Follow the seeds, which have been checked and are not empty, or find targets if there are none."""

    def run(self, video: Video, seeds: Any, region: Region | None, progress: Progress) -> Tracks:
        """Check what the user gave, then `track`."""
        from vivotrack.core.field import FieldOfView
        from vivotrack.core.region import Region
        from vivotrack.core.seeds import checked_seeds
        from vivotrack.core.threads import libraries_on_one_thread
        from vivotrack.core.tracks import Tracks

        if not hasattr(video, "frames"):
            raise InputError(f"a {type(video).__name__} is not a video: pass it through vivotrack.open_video first")
        if min(video.width, video.height) < MIN_TRACKED_SIDE_PX:
            raise InputError(f"frames of {video.width}x{video.height} px are too small to track in: check the file")
        if not isinstance(region, Region | None):
            raise InputError("the region must be a vivotrack.Region: make one with Region.rectangle or Region.polygon")
        field = FieldOfView.of(video)
        if region is not None and not region.overlaps(field.width, field.height):
            raise InputError(
                f"the region lies outside the {field.width}x{field.height} frame: move it onto the picture"
            )
        if seeds is None and self.needs_seeds:
            raise InputError(f"the method {self.name} follows clicked targets only: give seeds, as with --at X,Y")
        table = None if seeds is None else checked_seeds(seeds, field)
        if table is not None and table.empty:
            return Tracks(table, video.calibration, field)
        with libraries_on_one_thread():
            tracks = self.track(video, table, region, progress)
        return tracks if tracks.field else replace(tracks, field=field)


class Methods(Mapping[str, type[Method]]):
    """The methods for one job, by name: our own, of which the first is the default, and those of other packages.

    Those are the entry points of the `group` that is named as our package for the job is, such as `vivotrack.cells`.
    """

    def __init__(self, *methods: type[Method]) -> None:
        self._own = {method.name: method for method in methods}
        self.group = ".".join(methods[0].__module__.split(".")[:2])

    def __getitem__(self, name: str) -> type[Method]:
        if name in self._own:
            return self._own[name]
        method: type[Method] = self._entry_points()[name].load()
        if method.name != name:
            raise InputError(f"the entry point {name} gives a method named {method.name}: give both one name")
        return method

    def __iter__(self) -> Iterator[str]:
        yield from self._own
        yield from sorted(self._entry_points().names - self._own.keys())

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _entry_points(self) -> EntryPoints:
        from importlib.metadata import entry_points  # slow to import and to search, and seldom needed

        return entry_points(group=self.group)

    def choose(self, method: str | Method | None = None, /, **settings: Any) -> Method:
        """The method of that name, or the default, with the given settings changed. A user's own is taken too."""
        if isinstance(method, Method) and (method.name in self or not method.__module__.startswith("vivotrack.")):
            return type(method)(**method.model_dump() | settings)
        name = method.name if isinstance(method, Method) else str(method or next(iter(self))).lower()
        if name not in self:
            raise InputError(f"there is no method {name} for this job: choose from {', '.join(self)}")
        return self[name](**settings)
