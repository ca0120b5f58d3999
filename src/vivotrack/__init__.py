"""Track cells and tissue in video of the living body."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from vivotrack import editing as editing
    from vivotrack import scoring as scoring
    from vivotrack import synthetic as synthetic
    from vivotrack.analysis import Run as Run
    from vivotrack.analysis import analyse as analyse
    from vivotrack.analysis import read_run as read_run
    from vivotrack.analysis import reopen as reopen
    from vivotrack.analysis import save as save
    from vivotrack.batch import ClusterWorkers as ClusterWorkers
    from vivotrack.batch import LocalWorkers as LocalWorkers
    from vivotrack.batch import read_sheet as read_sheet
    from vivotrack.batch import run_study as run_study
    from vivotrack.cells import track_cells as track_cells
    from vivotrack.cells.affine import Affine as Affine
    from vivotrack.cells.automatic import Automatic as Automatic
    from vivotrack.cells.linked import Linked as Linked
    from vivotrack.cells.monte_carlo import MonteCarlo as MonteCarlo
    from vivotrack.cells.optical_flow import OpticalFlow as OpticalFlow
    from vivotrack.cells.residual import Residual as Residual
    from vivotrack.cells.snake import Snake as Snake
    from vivotrack.core.errors import InputError as InputError
    from vivotrack.core.errors import InputWarning as InputWarning
    from vivotrack.core.method import Method as Method
    from vivotrack.core.region import Region as Region
    from vivotrack.core.stereo import StereoCalibration as StereoCalibration
    from vivotrack.core.tracks import Tracks as Tracks
    from vivotrack.formats import read_region as read_region
    from vivotrack.formats import read_seeds as read_seeds
    from vivotrack.formats import read_tracks as read_tracks
    from vivotrack.formats import write_tracks as write_tracks
    from vivotrack.formats.stereo import read_calibration as read_calibration
    from vivotrack.measures.cells import measure_cells as measure_cells
    from vivotrack.measures.definitions import CellDefinitions as CellDefinitions
    from vivotrack.measures.definitions import TissueDefinitions as TissueDefinitions
    from vivotrack.measures.tissue import measure_tissue as measure_tissue
    from vivotrack.scoring import score as score
    from vivotrack.stabilise.video import write_stabilised as write_stabilised
    from vivotrack.tissue import track_tissue as track_tissue
    from vivotrack.tissue.anchored import Anchored as Anchored
    from vivotrack.tissue.anchored.tracker import TissueTracker as TissueTracker
    from vivotrack.tissue.log_ratio import LogRatio as LogRatio
    from vivotrack.tissue.mapping import map_pixels as map_pixels
    from vivotrack.tissue.stereo import track_stereo as track_stereo
    from vivotrack.tissue.stereo.live import StereoTracker as StereoTracker
    from vivotrack.video import open_video as open_video
    from vivotrack.video import write_video as write_video
    from vivotrack.video.eyes import split_eyes as split_eyes

# Each name is imported on first use, so that `import vivotrack` and `--help` are instant.
_HOME_OF = {
    "Affine": "cells.affine",
    "Anchored": "tissue.anchored",
    "Automatic": "cells.automatic",
    "CellDefinitions": "measures.definitions",
    "ClusterWorkers": "batch",
    "InputError": "core.errors",
    "InputWarning": "core.errors",
    "Linked": "cells.linked",
    "LocalWorkers": "batch",
    "LogRatio": "tissue.log_ratio",
    "Method": "core.method",
    "MonteCarlo": "cells.monte_carlo",
    "OpticalFlow": "cells.optical_flow",
    "Region": "core.region",
    "Residual": "cells.residual",
    "Run": "analysis",
    "Snake": "cells.snake",
    "StereoCalibration": "core.stereo",
    "StereoTracker": "tissue.stereo.live",
    "TissueDefinitions": "measures.definitions",
    "TissueTracker": "tissue.anchored.tracker",
    "Tracks": "core.tracks",
    "analyse": "analysis",
    "map_pixels": "tissue.mapping",
    "measure_cells": "measures.cells",
    "measure_tissue": "measures.tissue",
    "open_video": "video",
    "read_calibration": "formats.stereo",
    "read_region": "formats",
    "read_run": "analysis",
    "read_seeds": "formats",
    "read_sheet": "batch",
    "read_tracks": "formats",
    "reopen": "analysis",
    "run_study": "batch",
    "save": "analysis",
    "score": "scoring",
    "split_eyes": "video.eyes",
    "track_cells": "cells",
    "track_stereo": "tissue.stereo",
    "track_tissue": "tissue",
    "write_stabilised": "stabilise.video",
    "write_tracks": "formats",
    "write_video": "video",
}
_MODULES = ("editing", "scoring", "synthetic")
__all__ = sorted([*_HOME_OF, *_MODULES])


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
