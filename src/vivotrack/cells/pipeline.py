"""The steps from a video to tracks: size the cells; then in each view register, find the vessels, follow and link."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from vivotrack.cells import rows
from vivotrack.cells.automatic import Automatic
from vivotrack.cells.detect.frames import Finder, by_best_network, by_masks, by_network, places_in, share_on_cells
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
from vivotrack.cells.visits import Visit, gathered, poses_of
from vivotrack.core.affine import inverses
from vivotrack.core.arrays import Array
from vivotrack.core.clock import Clock
from vivotrack.core.errors import InputError, blank_video
from vivotrack.core.field import FieldOfView, Vessel, View
from vivotrack.core.limits import MAX_FIELD_CELL_DIAMETERS
from vivotrack.core.progress import Progress
from vivotrack.core.provenance import CellType, Provenance
from vivotrack.core.region import Region
from vivotrack.core.seeds import checked_seeds
from vivotrack.core.threads import ahead
from vivotrack.core.tracks import LABEL, Tracks
from vivotrack.core.video import Video
from vivotrack.fields.dropped import dropped_notes
from vivotrack.fields.observed import Lapses, from_first_shown, live
from vivotrack.fields.pictures import Pictures
from vivotrack.fields.survey import Survey, Surveying
from vivotrack.linking import Gaps


class _Task(NamedTuple):
    """What is asked of every view. `region` is the user's, and `marked` are the examples yet to be learnt from."""

    settings: SizedMethod
    field: FieldOfView
    region: Region | None
    clicks: pd.DataFrame
    marked: pd.DataFrame | None
    find: Finder
    plasma: Video | None
    outlines: tuple[Region, ...]
    progress: Progress


def track(
    settings: SizedMethod, video: Video, seeds: pd.DataFrame | None, region: Region | None, progress: Progress
) -> Tracks:
    field, clock, lapses = replace(FieldOfView.of(video), region=region), Clock.of(video), Lapses(len(video))
    clicks = (checked_seeds([], field) if seeds is None else seeds).sort_values("frame", kind="stable")
    masks = Masks(settings.masks, video) if isinstance(settings, LinkingMethod) and settings.masks else None
    marked, cell_type = _examples(settings, field, masks) if seeds is None else (None, None)
    plasma = None if settings.vessel_channel is None else video.other_channel(settings.vessel_channel)
    label = None if settings.label_channel is None else video.other_channel(settings.label_channel)
    progress("Surveying", 0, len(video))
    frames = from_first_shown(video.frames(grey=True), clock, lapses)
    if (first := next(frames, None)) is None:
        if seeds is None and np.ptp(video.frame(len(video) // 2, grey=True).pixels) == 0:  # noise is an empty field
            raise blank_video(video.name)
        return Tracks(rows.table([rows.UNSEEN] * len(clicks), clicks, field), video.calibration, field)

    size = cell_size(settings, video, first, clicks if marked is None else marked, masks or cell_type)
    _refuse_vast_field(video, size.radius_px)
    pictures = Pictures(video, first, frames, size.radius_px)
    find = partial(by_masks, masks, pictures) if masks else by_network
    outlines = tuple(map(Region.polygon, settings.vessel_outlines or ()))
    field = replace(field, region=region or pictures.lit)
    task = _Task(settings, field, region, clicks, marked, find, plasma, outlines, progress)
    cells_in = partial(places_in, pictures, find if masks else by_best_network) if settings.remove_drift else None
    with closing(ahead(live(pictures, clock, lapses))) as stream:
        visits = _visits(task, Surveying(pictures, clock, lapses, cells_in).views(stream), cell_type)
    views, tracks = gathered(visits, field, clock, size.diameter_px, is_clicked=seeds is not None)

    checks = [visit.spot_checks for visit in visits if visit.spot_checks is not None]
    field = replace(
        field,
        image_to_tissue=inverses(poses_of(visits)) if settings.remove_drift else None,
        views=views,
        lapses=lapses.stretches(),
        spot_checks=np.concatenate(checks) if checks else None,
        dropped=tuple(sorted(clock.dropped.items())),
    ).timed(video.times_s)
    main, examples = max(visits, key=lambda visit: len(visit.followed.tracks)), visits[-1].examples
    provenance = Provenance(
        method=main.method,
        is_clicked=seeds is not None,
        has_outside=seeds is None and (region is not None or _wants_outside(settings, clock)),
        may_have_vessel=region is None and _misses_a_vessel(visits, views),
        unlinked_share=main.followed.unlinked_share,
        cell_diameter_px=size.diameter_px,
        diameter_source=size.source,
        cell_type=None if examples is None else examples.cell_type,
    )
    table = rows.table(tracks, clicks, field)
    if label is not None:
        table[LABEL] = label_intensities(table, label, size.radius_px, progress)
    notes = (*size.notes, *dict.fromkeys(note for visit in visits for note in visit.followed.notes))
    notes += dropped_notes(field.dropped)
    progress("Linking", len(video), len(video))
    return Tracks(table, video.calibration, field, notes=notes, provenance=provenance)


def _misses_a_vessel(visits: list[Visit], views: tuple[View, ...]) -> bool:
    """Whether a view has no vessel, though it shows a faint one or the other views show that this is tissue."""
    is_tissue = any(view.vessels for view in views) or any(visit.layout.may_have_vessel for visit in visits)
    return is_tissue and not all(view.vessels for view in views)


def _refuse_vast_field(video: Video, radius_px: Array) -> None:
    across, down = (video.width, video.height) / (2 * radius_px)
    if across * down > MAX_FIELD_CELL_DIAMETERS**2:
        raise InputError(
            f"the field of {video.name} is {across:,.0f} by {down:,.0f} cell diameters, past the limit of "
            f"{MAX_FIELD_CELL_DIAMETERS:,} by {MAX_FIELD_CELL_DIAMETERS:,}: check --pixel-size, or cut it into parts"
        )


def _visits(task: _Task, surveys: Iterator[Survey], cell_type: CellType | None) -> list[Visit]:
    """Every view or, with clicks, those that have one."""
    visits: list[Visit] = []
    examples = None if cell_type is None else Examples(cell_type)
    for number, survey in enumerate(surveys):
        known = [visit.layout for visit in visits if visit.position is survey.position and visit.layout.lumens]
        visit = _in_view(task, survey, examples, known[0] if known else None)
        visit = visit._replace(start=0) if number == 0 else visit
        later = task.clicks[task.clicks.frame >= visit.stop]
        if task.clicks.empty or len(later) < len(task.clicks):
            visits.append(visit)
        if later.empty and not task.clicks.empty:
            break
        task, examples = task._replace(clicks=later, outlines=()), visit.examples
    return visits


def _in_view(task: _Task, survey: Survey, examples: Examples | None, layout: Layout | None) -> Visit:
    """The layout is known if the stage has been here before."""
    settings, clicks, region = task.settings, task.clicks, task.region
    method = settings.name if task.find is by_network else Linked.name
    marked = task.marked if examples is None else None
    places = survey.on_tissue(clicks if marked is None else marked)
    layout = layout or lay_out(survey, region, places, method, task.outlines or task.plasma)
    examples = examples if marked is None else learn(survey, layout, marked, region)
    keeps_to_lumen = not (clicks.empty and _wants_outside(settings, survey.clock))
    layout = replace(layout, is_in_lumen=layout.is_in_lumen and keeps_to_lumen)
    method = _suited(layout, survey, clicks) if method == Automatic.name else method
    followed = _followed(method, task, survey, layout, examples)
    tracks = followed.tracks
    if not clicks.empty:  # the last of them may lie in a later view
        tracks = [seen[seen["frame"] < survey.stop] for seen in tracks[: np.count_nonzero(clicks.frame < survey.stop)]]
    elif not layout.lumens:
        keeps_to_lumen &= region is None and marked is None
        layout = layout.with_paths([seen["place"] for seen in tracks], survey, keeps_to_lumen)
        tracks = [seen for seen in tracks if layout.contains(seen["place"]).mean() > 0.5]
    followed = followed._replace(tracks=tracks, notes=(*survey.notes(), *followed.notes))
    is_all_wanted = clicks.empty and examples is None and task.find is by_network
    vessels = layout.vessels(task.field, [], {})
    may_roll = bool(vessels) or survey.clock.is_known_video_rate
    checks = spot_checks(survey, _searched(vessels, task.field)) if is_all_wanted and may_roll else None
    found = layout, method, followed, survey.poses(), layout.wall_profiles(survey), examples, checks
    return Visit(survey.start, survey.stop, survey.position, *found)


def _followed(method: str, task: _Task, survey: Survey, layout: Layout, examples: Examples | None) -> Followed:
    if method == OpticalFlow.name:
        return follow_by_flow(survey, task.clicks, task.progress)
    gaps = _gaps(task.settings)
    if method == Linked.name:
        return linked.follow(survey, layout, task.clicks, gaps, task.find, examples, task.progress)
    tracks = residual.follow(survey, layout, task.region, task.clicks, gaps, task.progress)
    return Followed(tracks if examples is None else like_examples(tracks, examples, survey, task.progress))


def _wants_outside(settings: SizedMethod, clock: Clock) -> bool:
    """At video rate the tissue is many times the lumen's area to search, and a cell in it hardly moves."""
    if not isinstance(settings, DetectingMethod):
        return False
    return not clock.is_video_rate if settings.outside is None else settings.outside


def _searched(vessels: tuple[Vessel, ...], field: FieldOfView) -> Array:
    """Points round the part of the view in which cells count."""
    if vessels:
        return np.concatenate([wall for vessel in vessels for wall in vessel.walls])
    return field.searched_corners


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
    """The examples to learn from, or else what has been learnt already."""
    examples = settings.examples if isinstance(settings, DetectingMethod) else None
    if examples is not None and masks is not None:
        raise InputError("masks already say which cells are wanted: leave out --examples or --masks")
    if examples is None or isinstance(examples, CellType):
        return None, examples
    return checked_seeds(examples, field, "example"), None
