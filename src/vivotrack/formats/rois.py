"""ImageJ's ROIs, as seeds and as regions."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi

from vivotrack.core.arrays import Array
from vivotrack.core.errors import InputError
from vivotrack.core.region import Region
from vivotrack.formats.columns import numbers
from vivotrack.formats.files import check_size, reading
from vivotrack.formats.tables import read_table

ROI_ENDINGS = (".roi", ".zip")
_POLYGONS = (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED)
_LINES = (ROI_TYPE.LINE, ROI_TYPE.POLYLINE, ROI_TYPE.FREELINE)
_OVAL_CORNERS = 64
_SPLINE_STEP_PX, _SPLINE_CORNERS = 2, (100, 2000)


def read_region(path: str | Path) -> Region:
    """Read one ImageJ rectangle, oval or polygon, or a table of a polygon's corners as `x` and `y`."""
    path = Path(path)
    if path.suffix.lower() not in ROI_ENDINGS:
        table = read_table(path, ["x", "y"])
        if "x" not in table or "y" not in table:
            raise InputError(f"{path.name} has no columns x and y: give a polygon's corners, or an ImageJ .roi file")
        return Region.polygon(zip(numbers(table, "x"), numbers(table, "y"), strict=True))
    with reading(path, "ImageJ ROIs"):
        rois = _read_rois(path)
        if len(rois) != 1:
            raise InputError(f"{path.name} holds {len(rois)} ROIs: save the one that is the region by itself")
        return Region.polygon(_outline(rois[0], path))


def read_outlines(path: Path) -> list[Region]:
    """Read ImageJ areas and lines that have been given a width, or the table of one polygon."""
    if path.suffix.lower() not in ROI_ENDINGS:
        return [read_region(path)]
    with reading(path, "ImageJ ROIs"):
        if not (rois := _read_rois(path)):
            raise InputError(f"{path.name} holds no ROIs: draw the outlines, and save them from the ROI Manager")
        return [Region.polygon((_band if roi.roitype in _LINES else _outline)(roi, path)) for roi in rois]


def read_roi_seeds(path: Path, stored_planes: tuple[int, int] = (1, 1)) -> pd.DataFrame:
    """A seed for each point, and one at the middle of each area, in the frame that it was drawn on, if any.

    `stored_planes` are the channels and Z planes that the video has for each frame.
    """
    rows = []
    with reading(path, "ImageJ ROIs"):
        for roi in _read_rois(path):
            if roi.roitype != ROI_TYPE.POINT:
                corners = _outline(roi, path)
                points = (corners.min(axis=0, keepdims=True) + corners.max(axis=0)) / 2
            else:
                points = roi.coordinates()
            frames = np.broadcast_to(_frames(roi, *stored_planes), len(points))
            rows += [(float(x), float(y), frame) for (x, y), frame in zip(points, frames, strict=True)]
    return pd.DataFrame(rows, columns=["x", "y", "frame"])


def _frames(roi: ImagejRoi, channel_count: int, depth: int) -> Array:
    """ImageJ names a channel, slice and frame, or else counts through all the planes. Its 0 is "every plane"."""
    # ImageJ takes a plain stack's frames for slices.
    named = roi.t_position if depth > 1 else max(roi.t_position, roi.z_position)
    of_points = np.zeros(1, int) if roi.counter_positions is None else roi.counter_positions.astype(int)
    if named and len(np.unique(of_points)) == 1:
        return np.array(named - 1)
    planes = np.where(of_points > 0, of_points, roi.position)
    return np.where(planes > 0, (planes - 1) // (channel_count * depth), np.nan)


def _read_rois(path: Path) -> list[ImagejRoi]:
    if path.suffix.lower() == ".roi":
        return [ImagejRoi.frombytes(path.read_bytes())]
    with zipfile.ZipFile(path) as archive:
        check_size(path, sum(member.file_size for member in archive.infolist()))
        names = [name for name in archive.namelist() if name.lower().endswith(".roi")]
        return [ImagejRoi.frombytes(archive.read(name)) for name in names if not Path(name).name.startswith("._")]


def _band(roi: ImagejRoi, path: Path) -> Array:
    """The corners of the area that a wide line covers."""
    if (width_px := roi.float_stroke_width or roi.stroke_width) <= 1:
        raise InputError(f"{path.name} holds a line with no width: set its width to the vessel's, or draw a polygon")
    points = _vertices(roi) @ np.array([1, 1j])
    steps = np.gradient(points := points[np.diff(points, prepend=np.nan) != 0])
    across = 0.5j * width_px * steps / np.abs(steps)
    return np.concatenate([points + across, (points - across)[::-1]]).view(float).reshape(-1, 2)


def _vertices(roi: ImagejRoi) -> Array:
    """Of a spline, ImageJ stores the nodes only. It runs a cubic through them, timed by the root of each chord."""
    nodes = np.asarray(roi.coordinates(), float)
    if not roi.options & ROI_OPTIONS.SPLINE_FIT:
        return nodes
    from scipy.interpolate import CubicSpline

    is_closed = roi.roitype in _POLYGONS
    nodes = np.vstack([nodes, nodes[:1]]) if is_closed else nodes
    nodes = nodes[np.diff(nodes, axis=0, prepend=np.nan).any(axis=1)]
    chords = np.linalg.norm(np.diff(nodes, axis=0), axis=1)
    knots = np.cumulative_sum(np.sqrt(chords), include_initial=True)
    count = int(np.clip(chords.sum() / _SPLINE_STEP_PX, *_SPLINE_CORNERS))
    spline = CubicSpline(knots, nodes, bc_type="periodic" if is_closed else "natural")
    return np.asarray(spline(np.linspace(0, knots[-1], count, endpoint=not is_closed)))


def _outline(roi: ImagejRoi, path: Path) -> Array:
    """The corners of an area. ImageJ measures areas from a pixel's corner, but points from its centre, as we do."""
    if roi.roitype in _POLYGONS:
        return _vertices(roi) - 0.5
    if roi.composite or roi.roitype not in (ROI_TYPE.RECT, ROI_TYPE.OVAL):
        kind = "composite" if roi.composite else roi.roitype.name.lower()
        raise InputError(f"{path.name} holds a {kind} ROI, which is not one area: draw a rectangle, oval or polygon")
    left, top, width, height = (
        (roi.xd, roi.yd, roi.widthd, roi.heightd)
        if roi.subpixelrect
        else (roi.left, roi.top, roi.right - roi.left, roi.bottom - roi.top)
    )
    box = np.array(Region.rectangle(left, top, width, height).corners)
    if roi.roitype == ROI_TYPE.RECT and not roi.rounded_rect_arc_size:
        return box
    # An oval, or its four quarters moved out into the corners of a rounded rectangle.
    size = np.array([width, height])
    arcs = size if roi.roitype == ROI_TYPE.OVAL else np.minimum(size, roi.rounded_rect_arc_size)
    angles = (np.arange(_OVAL_CORNERS) + 0.5) * 2 * np.pi / _OVAL_CORNERS
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return np.asarray(box.mean(axis=0) + (arcs * circle + (size - arcs) * np.sign(circle)) / 2)
