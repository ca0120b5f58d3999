"""Track cells and tissue in video of the living body."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from vivotrack.cells import track_cells as track_cells
    from vivotrack.core.errors import InputError as InputError
    from vivotrack.core.region import Region as Region
    from vivotrack.core.tracks import Tracks as Tracks
    from vivotrack.formats import read_tracks as read_tracks
    from vivotrack.tissue import track_tissue as track_tissue
    from vivotrack.tissue.anchored.tracker import TissueTracker as TissueTracker
    from vivotrack.video import open_video as open_video

# Each name is imported on first use, so that `import vivotrack` and `--help` are instant.
_HOME_OF = {
    "InputError": "core.errors",
    "Region": "core.region",
    "TissueTracker": "tissue.anchored.tracker",
    "Tracks": "core.tracks",
    "open_video": "video",
    "read_tracks": "formats",
    "track_cells": "cells",
    "track_tissue": "tissue",
}
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
