"""The steps from a video to tracks: size the cells; then in each view register, find the vessels, follow and link."""

from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from vivotrack.cells import rows
from vivotrack.cells.automatic import Automatic
from vivotrack.cells.detect.frames import Finder, by_masks, by_network, places_in, share_on_cells
from vivotrack.cells.detect.masks import Masks
from vivotrack.cells.label import label_intensities
from vivotrack.cells.layout import Layout, lay_out
from vivotrack.cells.learning import Examples, learn, like_examples
from vivotrack.cells.linked import Linked
from vivotrack.cells.linked import run as linked
from vivotrack.cells.optical_flow import OpticalFlow
from vivotrack.cells.optical_flow.follower import follow_by_flow
from vivotrack.cells.residual import Residual
from vivotrack.cells.residual import run as residual
from vivotrack.cells.rows import Followed
from vivotrack.cells.settings import DetectingMethod, LinkingMethod, SizedMethod
from vivotrack.cells.sizing import cell_size
from vivotrack.cells.spot_checks import spot_checks
from vivotrack.core.affine import inverses
from vivotrack.core.arrays import Array
from vivotrack.core.clock import Clock
from vivotrack.core.errors import InputError, blank_video
from vivotrack.core.field import FieldOfView, View
from vivotrack.core.limits import MAX_FIELD_CELL_DIAMETERS
from vivotrack.core.progress import Progress
from vivotrack.core.provenance import CellType, Provenance
from vivotrack.core.region import Region
from vivotrack.core.seeds import checked_seeds
from vivotrack.core.threads import ahead
from vivotrack.core.tracks import LABEL, Tracks
from vivotrack.core.video import Video
from vivotrack.fields.observed import Lapses, from_first_shown, live
from vivotrack.fields.pictures import Pictures
from vivotrack.fields.survey import Survey, Surveying
from vivotrack.linking import Gaps


class _Task(NamedTuple):
    """What is asked of every view. `region` is the user's, and `marks` are examples yet to be learnt from."""

    settings: SizedMethod
    field: FieldOfView
    region: Region | None
    clicks: pd.DataFrame
    marks: pd.DataFrame | None
    find: Finder
    plasma: Video | None
    outlines: tuple[Region, ...]
    progress: Progress


class _Outcome(NamedTuple):
    """Of one view."""

    view: View
    layout: Layout
    method: str
    followed: Followed
    poses: Array
    examples: Examples | None
    spot_checks: Array | None


def track(
    settings: SizedMethod, video: Video, seeds: pd.DataFrame | None, region: Region | None, progress: Progress
) -> Tracks:
    field, clock, lapses = replace(FieldOfView.of(video), region=region), Clock.of(video), Lapses(len(video))
    clicks = (checked_seeds([], field) if seeds is None else seeds).sort_values("frame", kind="stable")
    masks = Masks(settings.masks, video) if isinstance(settings, LinkingMethod) and settings.masks else None
    marks, cell_type = _examples(settings, field, masks) if seeds is None else (None, None)
    plasma = None if settings.vessel_channel is None else video.other_channel(settings.vessel_channel)
    label = None if settings.label_channel is None else video.other_channel(settings.label_channel)
    progress("Surveying", 0, len(video))
    frames = from_first_shown(video.frames(grey=True), clock, lapses)
    if (first := next(frames, None)) is None:
        if seeds is None and np.ptp(video.frame(len(video) // 2, grey=True).pixels) == 0:  # noise is an empty field
            raise blank_video(video.name)
        return Tracks(rows.table([rows.UNSEEN] * len(clicks), clicks, field), video.calibration, field)

    size = cell_size(settings, video, first, clicks if marks is None else marks, masks or cell_type)
    _refuse_vast_field(video, size.radius_px)
    pictures = Pictures(video, first, frames, size.radius_px)
    find = partial(by_masks, masks, pictures) if masks else by_network
    outlines = tuple(map(Region.polygon, settings.vessel_outlines or ()))
    field = replace(field, region=region or pictures.lit)
    task = _Task(settings, field, region, clicks, marks, find, plasma, outlines, progress)
    cells_in = partial(places_in, pictures, task.find) if settings.remove_drift else None
    may_cut = seeds is None and video.times_s is not None and clock.is_video_rate
    outcomes: list[_Outcome] = []
    examples = None if cell_type is None else Examples(cell_type)
    with closing(ahead(live(pictures, clock, lapses))) as stream:
        for survey in Surveying(pictures, clock, lapses, cells_in, may_cut).views(stream):
            outcomes.append(_in_view(task, survey, examples))
            examples = outcomes[-1].examples

    field = _surveyed(field, outcomes, lapses, settings.remove_drift)
    main = max(outcomes, key=lambda outcome: len(outcome.followed.tracks))
    provenance = Provenance(
        method=main.method,
        is_clicked=seeds is not None,
        has_outside=seeds is None and (region is not None or _wants_outside(settings, clock)),
        may_have_vessel=seeds is None and region is None and _misses_a_vessel(outcomes),
        unlinked_share=main.followed.unlinked_share,
        cell_diameter_px=size.diameter_px,
        diameter_source=size.source,
        cell_type=None if examples is None else examples.cell_type,
    )
    table = rows.table([seen for outcome in outcomes for seen in outcome.followed.tracks], clicks, field)
    if label is not None:
        table[LABEL] = label_intensities(table, label, size.radius_px, progress)
    notes = (*size.notes, *dict.fromkeys(note for outcome in outcomes for note in outcome.followed.notes))
    progress("Linking", len(video), len(video))
    return Tracks(table, video.calibration, field, notes=notes, provenance=provenance)


def _misses_a_vessel(outcomes: list[_Outcome]) -> bool:
    """Whether a view has no vessel, though it shows a faint one or the other views show that this is tissue."""
    is_tissue = any(outcome.view.vessels or outcome.layout.may_have_vessel for outcome in outcomes)
    return is_tissue and not all(outcome.view.vessels for outcome in outcomes)


def _refuse_vast_field(video: Video, radius_px: Array) -> None:
    across, down = (video.width, video.height) / (2 * radius_px)
    if across * down > MAX_FIELD_CELL_DIAMETERS**2:
        raise InputError(
            f"the field of {video.name} is {across:,.0f} by {down:,.0f} cell diameters, past the limit of "
            f"{MAX_FIELD_CELL_DIAMETERS:,} by {MAX_FIELD_CELL_DIAMETERS:,}: check --pixel-size, or cut it into parts"
        )


def _surveyed(field: FieldOfView, outcomes: list[_Outcome], lapses: Lapses, is_registered: bool) -> FieldOfView:
    first, *later = outcomes
    for outcome in later:
        first.poses[outcome.view.start :] = outcome.poses[outcome.view.start :]
    checks = [outcome.spot_checks for outcome in outcomes if outcome.spot_checks is not None]
    return replace(
        field,
        image_to_tissue=inverses(first.poses) if is_registered else None,
        views=(first.view._replace(start=0), *(outcome.view for outcome in later)),
        lapses=lapses.stretches(),
        spot_checks=np.concatenate(checks) if checks else None,
    )


def _in_view(task: _Task, survey: Survey, examples: Examples | None) -> _Outcome:
    settings, clicks, region = task.settings, task.clicks, task.region
    method = settings.name if task.find is by_network else Linked.name
    marks = task.marks if examples is None else None
    vessels = (task.outlines if survey.is_first else ()) or task.plasma
    layout = lay_out(survey, region, survey.on_tissue(clicks if marks is None else marks), method, vessels)
    examples = examples if marks is None else learn(survey, layout, marks, region)
    keeps_to_lumen = not (clicks.empty and _wants_outside(settings, survey.clock))
    layout = replace(layout, is_in_lumen=layout.is_in_lumen and keeps_to_lumen)
    method = _suited(layout, survey, clicks) if method == Automatic.name else method
    if method == OpticalFlow.name:
        followed = follow_by_flow(survey, clicks, task.progress)
    elif method == Linked.name:
        followed = linked.follow(survey, layout, clicks, _gaps(settings), task.find, examples, task.progress)
    else:
        followed = Followed(residual.follow(survey, layout, region, clicks, _gaps(settings), task.progress))
        if examples is not None:
            followed = Followed(like_examples(followed.tracks, examples, survey, task.progress))
    tracks = followed.tracks
    if clicks.empty and not layout.lumens:
        keeps_to_lumen &= region is None and marks is None
        layout = layout.with_paths([seen["place"] for seen in tracks], survey, keeps_to_lumen)
        tracks = [seen for seen in tracks if layout.contains(seen["place"]).mean() > 0.5]
    view = View(survey.start, survey.stop, layout.vessels(task.field, [seen["place"] for seen in tracks]))
    followed = followed._replace(tracks=tracks, notes=(*survey.notes(), *followed.notes))
    is_all_wanted = clicks.empty and examples is None and task.find is by_network
    checks = spot_checks(survey, _searched(view, task.field)) if is_all_wanted and _may_roll(view, survey) else None
    return _Outcome(view, layout, method, followed, survey.poses(), examples, checks)


def _wants_outside(settings: SizedMethod, clock: Clock) -> bool:
    """At video rate the tissue is many times the lumen's area to search, and a cell in it hardly moves."""
    if not isinstance(settings, DetectingMethod):
        return False
    return not clock.is_video_rate if settings.outside is None else settings.outside


def _may_roll(view: View, survey: Survey) -> bool:
    return bool(view.vessels) or (survey.clock.is_video_rate and survey.pictures.video.times_s is not None)


def _searched(view: View, field: FieldOfView) -> Array:
    """Points round the part of the view in which cells count."""
    if view.vessels:
        return np.concatenate([wall for vessel in view.vessels for wall in vessel.walls])
    return np.array((field.region or Region.rectangle(0, 0, field.width, field.height)).corners)


def _suited(layout: Layout, survey: Survey, clicks: pd.DataFrame) -> str:
    """The name of the method that `automatic` runs."""
    if layout.cells_roll:
        return Residual.name
    return OpticalFlow.name if len(clicks) and share_on_cells(survey.pictures, clicks) < 0.5 else Linked.name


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
