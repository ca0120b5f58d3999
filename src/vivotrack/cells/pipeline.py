"""The steps from a video to tracks: size the cells, register the frames, find the vessel, follow and link."""

from contextlib import closing
from dataclasses import replace
from functools import partial

import pandas as pd

from vivotrack.cells import rows
from vivotrack.cells.automatic import Automatic
from vivotrack.cells.detect.frames import Finder, by_masks, by_network, places_in, share_on_cells
from vivotrack.cells.detect.masks import Masks
from vivotrack.cells.layout import Layout, lay_out
from vivotrack.cells.learning import Examples, learn, like_examples
from vivotrack.cells.linked import Linked
from vivotrack.cells.linked import run as linked
from vivotrack.cells.optical_flow import OpticalFlow
from vivotrack.cells.optical_flow.follower import follow_by_flow
from vivotrack.cells.residual import Residual
from vivotrack.cells.residual import run as residual
from vivotrack.cells.settings import DetectingMethod, LinkingMethod, SizedMethod
from vivotrack.cells.sizing import cell_size
from vivotrack.core.affine import inverses
from vivotrack.core.errors import InputError, blank_video
from vivotrack.core.field import FieldOfView
from vivotrack.core.progress import Progress
from vivotrack.core.provenance import CellType, Provenance
from vivotrack.core.region import Region
from vivotrack.core.seeds import checked_seeds
from vivotrack.core.threads import ahead
from vivotrack.core.tracks import Tracks
from vivotrack.core.video import Video
from vivotrack.fields.pictures import Pictures, is_blank
from vivotrack.fields.survey import Survey
from vivotrack.linking import Gaps


def track(
    settings: SizedMethod, video: Video, seeds: pd.DataFrame | None, region: Region | None, progress: Progress
) -> Tracks:
    field = replace(FieldOfView.of(video), region=region)
    clicks = (checked_seeds([], field) if seeds is None else seeds).sort_values("frame", kind="stable")
    masks = Masks(settings.masks, video) if isinstance(settings, LinkingMethod) and settings.masks else None
    marks, cell_type = _examples(settings, field, masks) if seeds is None else (None, None)
    progress("Surveying", 0, len(video))
    frames = video.frames(grey=True)
    if (first := next((frame for frame in frames if not is_blank(frame.pixels)), None)) is None:
        if seeds is None:
            raise blank_video(video.name)
        return Tracks(rows.table([rows.UNSEEN] * len(clicks), clicks, field), video.calibration, field)

    marked = clicks if marks is None else marks
    size = cell_size(settings, video, first, marked, masks or cell_type)
    pictures = Pictures(video, first, frames, size.radius_px)
    find: Finder = partial(by_masks, masks, pictures) if masks else by_network
    with closing(ahead(pictures)) as stream:
        survey = Survey(pictures, stream, partial(places_in, pictures, find) if settings.remove_drift else None)
        method = Linked.name if masks else settings.name
        layout = lay_out(survey, region, survey.on_tissue(marked), method)
        examples = cell_type and Examples(cell_type) if marks is None else learn(survey, layout, marks, region)
        method = _suited(layout, pictures, clicks) if method == Automatic.name else method
        notes: tuple[str, ...] = ()
        if method == OpticalFlow.name:
            table = follow_by_flow(video, clicks, size.diameter_px / 2, progress)
            survey.finish(progress)
        elif method == Linked.name:
            found, notes = linked.follow(survey, layout, clicks, _gaps(settings), find, examples, progress)
        else:
            found = residual.follow(survey, layout, region, clicks, _gaps(settings), progress)
            found = found if examples is None else like_examples(found, examples, survey, progress)

    field = replace(field, image_to_tissue=inverses(survey.poses()) if settings.remove_drift else None)
    table = table if method == OpticalFlow.name else rows.table(found, clicks, field)
    progress("Linking", len(video), len(video))
    return Tracks(
        table,
        video.calibration,
        replace(field, vessel=layout.vessel(field, table)),
        notes=(*size.notes, *survey.notes(), *notes),
        provenance=Provenance(
            method=method,
            cell_diameter_px=size.diameter_px,
            diameter_source=size.source,
            cell_type=examples and examples.cell_type,
        ),
    )


def _suited(layout: Layout, pictures: Pictures, clicks: pd.DataFrame) -> str:
    """The name of the method that `automatic` runs."""
    if layout.cells_roll:
        return Residual.name
    return OpticalFlow.name if len(clicks) and share_on_cells(pictures, clicks) < 0.5 else Linked.name


def _gaps(settings: SizedMethod) -> Gaps:
    assert isinstance(settings, DetectingMethod)
    return Gaps(settings.join_gap_s, settings.arrest_gap_s)


def _examples(
    settings: SizedMethod, field: FieldOfView, masks: Masks | None
) -> tuple[pd.DataFrame | None, CellType | None]:
    """The marks to learn from, or else what has been learnt already."""
    examples = settings.examples if isinstance(settings, DetectingMethod) else None
    if examples is not None and masks is not None:
        raise InputError("masks already say which cells are wanted: leave out --examples or --masks")
    if examples is None or isinstance(examples, CellType):
        return None, examples
    return checked_seeds(examples, field, "example"), None
