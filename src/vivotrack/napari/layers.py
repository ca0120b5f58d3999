"""The three layers of a session, as the tuples that napari's readers return. It needs no Qt.

napari's Tracks and Shapes layers take seconds to rebuild, so the two overlays are flat, and hold one frame's marks.
"""

from typing import Any

import numpy as np
from matplotlib.colors import to_rgba_array

from vivotrack.core.arrays import Array
from vivotrack.napari import drawing
from vivotrack.napari.frames import LazyFrames
from vivotrack.napari.session import Session
from vivotrack.video import display_range_of

LayerData = tuple[Any, dict[str, Any], str]

OWNER = "vivotrack"  # the key of the session in each layer's metadata
MARKER_SHARE = 1 / 55  # of the frame's longer side
LINE_WIDTH = 0.1  # of a marker's


def layers_of(session: Session) -> list[LayerData]:
    """The video, then the lines and the markers of its first frame."""
    field, video = session.field, session.state.video
    pixels: Any = (
        LazyFrames(video) if video else np.broadcast_to(np.uint8(0), (field.frame_count, field.height, field.width))
    )
    image = {
        "name": video.name if video else "no video",
        "rgb": pixels.ndim == 4,
        "multiscale": False,
        "contrast_limits": display_range_of(video) if video else (0, 255),
        "axis_labels": ("frame", "y", "x"),
    }
    vectors, line_looks = lines(session, 0)
    line_looks |= {"name": "trails and outlines", "vector_style": "line", "edge_width": LINE_WIDTH * marker_px(session)}
    points, marker_looks = markers(session, 0)
    marker_looks |= {"name": "targets", "size": marker_px(session), "border_width": 0}
    return [
        (pixels, image | _shared(session, 3), "image"),
        (vectors, line_looks | {"opacity": 0.9, "ndim": 2} | _shared(session, 2), "vectors"),
        (points, marker_looks | {"ndim": 2} | _shared(session, 2), "points"),
    ]


def lines(session: Session, frame: int) -> tuple[Array, dict[str, Any]]:
    """A Vectors layer's data, and its attributes that have an entry for each line."""
    ends, colours = drawing.segments(session, frame)
    vectors = np.stack([ends[:, 0], ends[:, 1] - ends[:, 0]], axis=1)[..., ::-1]
    return vectors, {"edge_color": colours} if len(ends) else {}


def markers(session: Session, frame: int) -> tuple[Array, dict[str, Any]]:
    """A Points layer's data, and its attributes that have an entry for each point."""
    if not (found := drawing.markers(session, frame)):
        return np.empty((0, 2)), {}
    x, y, symbols, colours, labels = zip(*found, strict=True)
    offset_px = marker_px(session)
    text = {"string": list(labels), "size": 9, "color": "white", "translation": [-offset_px, offset_px]}
    return np.column_stack([y, x]), {"symbol": list(symbols), "face_color": to_rgba_array(colours), "text": text}


def marker_px(session: Session) -> float:
    return MARKER_SHARE * max(session.field.width, session.field.height)


def placement(session: Session, ndim: int) -> dict[str, Any]:
    """A layer's scale and units: micrometres, if the pixel size is known."""
    size_um = session.state.draft.blank.calibration.pixel_size_um
    (width, height), unit = size_um or (1.0, 1.0), "um" if size_um else "pixel"
    return {"scale": (1.0, height, width)[-ndim:], "units": ("pixel", unit, unit)[-ndim:]}


def _shared(session: Session, ndim: int) -> dict[str, Any]:
    return placement(session, ndim) | {"metadata": {OWNER: session}}
