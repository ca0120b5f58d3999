"""Our own stored tracks: tracks.csv for people, and tracks.json for what a table cannot hold.

Users keep these folders for years. A later version may add keys, which are ignored here; any other change needs a
new `FORMAT_VERSION`, and a reader for the old one.
"""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.core.atomic import written_whole
from vivotrack.core.calibration import Calibration
from vivotrack.core.errors import refuse_if_newer
from vivotrack.core.field import FieldOfView, Lapse, Vessel, View
from vivotrack.core.provenance import Provenance
from vivotrack.core.region import Region
from vivotrack.core.tracks import KEY, Tracks
from vivotrack.formats.csv_writing import write_table
from vivotrack.formats.files import CONTEXT, TABLE, is_results_table
from vivotrack.formats.tracks import table
from vivotrack.formats.tracks.found import Found

FORMAT_VERSION = 2
OUTLINES = "outlines.csv"


def write_folder(tracks: Tracks, folder: str | Path) -> None:
    """Store tracks in a folder, beside whatever else it holds, such that `read_tracks(folder)` gives them back."""
    folder = Path(folder)
    context = {
        "format_version": FORMAT_VERSION,
        "unit": tracks.unit,
        "calibration": tracks.calibration.model_dump(),
        "notes": tracks.notes,
        "provenance": tracks.provenance and tracks.provenance.model_dump(),
        "has_outlines": tracks.outlines is not None,
        "field": tracks.field and _field_as_data(tracks.field),
    }
    lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in context.items())
    with written_whole(folder / CONTEXT) as context_draft, written_whole(folder / TABLE) as table_draft:
        context_draft.write_text("{\n" + ",\n".join(lines) + "\n}\n")
        table.write(tracks, table_draft)
        if tracks.outlines is not None:  # last, so that nothing is replaced until all three are written
            write_table(tracks.outlines, folder / OUTLINES)


def holds_results(path: Path) -> bool:
    """Whether this is a results folder, or the table inside one."""
    return (path / TABLE).is_file() or is_results_table(path)


def read(path: Path) -> Found:
    folder = path if path.is_dir() else path.parent
    if not (folder / CONTEXT).exists():
        return table.read(folder / TABLE)
    context = json.loads((folder / CONTEXT).read_bytes())
    refuse_if_newer(folder, context["format_version"], FORMAT_VERSION)
    if context["format_version"] == 1 and context["field"]:
        context["field"] = _from_format_1(context["field"])
    found = table.read(folder / TABLE)
    return replace(
        found,
        unit=context["unit"],
        calibration=Calibration.model_validate(
            {name: context["calibration"][name] for name in Calibration.model_fields}
        ),
        field_of_view=context["field"] and _field_from_data(context["field"]),
        outlines=_outlines(folder / OUTLINES, found.table) if context["has_outlines"] else None,
        notes=tuple(context["notes"]),
        provenance=context.get("provenance") and Provenance.model_validate(context["provenance"]),
    )


def _from_format_1(field: dict[str, Any]) -> dict[str, Any]:
    """It knew one view with at most one vessel, and left no frame out."""
    vessel = {"walls": field["vessel_walls"], "is_closed": [False, False], "stream_px_per_frame": None}
    view = {"start": 0, "stop": field["frame_count"], "vessels": [vessel]}
    return field | {"views": [view] if field["vessel_walls"] else [], "lapses": [], "spot_checks": None}


def _outlines(path: Path, rows: pd.DataFrame) -> pd.DataFrame | None:
    """The outlines of the rows that the user has not deleted. Tissue's, which may be hidden, belong to no row."""
    if not path.exists():
        return None
    outlines = table.read(path).table.reset_index(drop=True)
    return outlines if "visible" in outlines else outlines.merge(rows[KEY].drop_duplicates(), on=KEY)


def _field_as_data(field: FieldOfView) -> dict[str, Any]:
    def listed(array: Array | None) -> Any:
        return None if array is None else array.tolist()

    return {
        "width": int(field.width),
        "height": int(field.height),
        "frame_count": int(field.frame_count),
        "region": field.region and field.region.corners,
        "views": [
            view._asdict() | {"vessels": [asdict(one) | {"walls": listed(one.walls)} for one in view.vessels]}
            for view in field.views
        ],
        "lapses": [lapse._asdict() for lapse in field.lapses],
        "spot_checks": listed(field.spot_checks),
        "dropped": field.dropped,
        "times_s": listed(field.times_s),
        "image_to_tissue": listed(field.image_to_tissue),
    }


def _field_from_data(data: dict[str, Any]) -> FieldOfView:
    def array(key: str, *shape: int) -> Array | None:
        return None if data[key] is None else np.array(data[key], float).reshape(shape)

    def vessel(one: dict[str, Any]) -> Vessel:
        walls, (starts_closed, ends_closed) = np.array(one["walls"], float).reshape(2, -1, 2), one["is_closed"]
        dilation_px = tuple((float(at), float(near), float(far)) for at, near, far in one.get("dilation_px", ()))
        return Vessel(walls, (starts_closed, ends_closed), one["stream_px_per_frame"], dilation_px)

    def view(one: dict[str, Any]) -> View:
        return View(int(one["start"]), int(one["stop"]), tuple(map(vessel, one["vessels"])), one.get("returns_to"))

    count = int(data["frame_count"])
    return FieldOfView(
        width=int(data["width"]),
        height=int(data["height"]),
        frame_count=count,
        times_s=array("times_s", count),
        image_to_tissue=array("image_to_tissue", count, 2, 3),
        views=tuple(map(view, data["views"])),
        spot_checks=array("spot_checks", -1, 4),
        lapses=tuple(Lapse(int(lapse["start"]), int(lapse["stop"]), lapse["reason"]) for lapse in data["lapses"]),
        dropped=tuple((int(frame), int(count)) for frame, count in data.get("dropped", ())),
        region=data["region"] and Region.polygon(data["region"]),
    )
