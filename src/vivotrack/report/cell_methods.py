"""The Methods paragraph's sentences on the leukocyte assay. Each appears only if its measure was taken."""

import math
from collections.abc import Iterator
from pathlib import Path

from vivotrack.core.tracks import Tracks
from vivotrack.measures.cells import CellMeasures
from vivotrack.measures.classes import SiteMeasures

_DIAMETER_SOURCES = {
    "stated": "as stated by the user",
    "measured": "as measured in the video",
    "customary": "the customary figure, which the size measured in the video bore out",
    "assumed": "since no cell showed its size",
    "examples": "as the examples were",
    "masks": "as measured in the label images",
}


def cell_methods(tracks: Tracks, measures: CellMeasures) -> list[str]:
    measured, main = {key for key, one in measures.quantities.items() if one.value is not None}, measures.main
    return [
        *_sites(tracks, measures),
        *_motion(tracks, main, measured),
        *_classes(main, measured),
        *_cascade(main, measured),
        *_blood_flow(main, measured),
    ]


def typed_sizes(site: SiteMeasures) -> list[str]:
    """The keys of the measures that the user gave, in place of those in the video."""
    keys = () if site.recording.no_scale else ("vessel_diameter_um", "vessel_length_um")
    return [key for key in keys if getattr(site.definitions, key)]


def _sites(tracks: Tracks, measures: CellMeasures) -> Iterator[str]:
    if tracks.field is not None and tracks.field.lapses:
        reasons = " or ".join(dict.fromkeys(lapse.reason for lapse in tracks.field.lapses))
        yield f"Frames that were {reasons} counted as no time observed."
    if len(measures.sites) > 1:
        yield f"Each of {len(measures.sites)} vessels was measured on its own."
    if measures.definitions.stretch_um and not (measures.main.site.no_vessel or measures.recording.no_scale):
        yield f"A stretch of {measures.main.site.length:.0f} µm was analysed."
    for key in (typed := typed_sizes(measures.main)):
        size = key.split("_")[1]
        yield f"The vessel's {size}, {measures.quantities[key]}, was given by the user and not measured in the video."
    if measures.main.site.has_walls and "vessel_diameter_um" not in typed:
        yield "The vessel's diameter is the distance between its walls in the video."


def how_cells_were_found(tracks: Tracks, masks: Path | None) -> Iterator[str]:
    """For the trackers that work at the cells' own scale."""
    if tracks.provenance is None or (diameter_px := tracks.provenance.cell_diameter_px) is None:
        return
    pixel_size_um = tracks.calibration.pixel_size_um
    size = f"{diameter_px * math.prod(pixel_size_um) ** 0.5:.3g} µm" if pixel_size_um else f"{diameter_px:.3g} px"
    if masks:
        yield f"The detections were the label images in {masks.name}, and not vivotrack's own."
    yield f"A typical cell was taken to be {size} across, {_DIAMETER_SOURCES[str(tracks.provenance.diameter_source)]}."
    if tracks.provenance.cell_type:
        yield f"Which cells count was {tracks.provenance.cell_type}, by logistic regression on their size and look."


def _duration(time: float, measures: SiteMeasures) -> str:
    return f"{time:.3g} {'frames' if measures.recording.no_rate else 's'}"


def _motion(tracks: Tracks, measures: SiteMeasures, measured: set[str]) -> Iterator[str]:
    rules = measures.rules
    if "x_tissue" in tracks.table:
        yield "Positions were taken relative to the tissue."
    if any(len(ids) > 1 for ids in measures.members.values()):
        yield (
            f"Pieces of one cell's track were joined across gaps of up to {_duration(rules.join_gap, measures)}, "
            f"or {_duration(rules.arrest_gap, measures)} for a still cell."
        )
    if not measures.site.has_flow:
        yield "The cells showed no single flow, so speed is each cell's net displacement over the time elapsed."
    if len(measures.velocities) and f"rolling_velocity_{measures.recording.velocity_unit}" in measured:
        line = "the vessel's centreline" if measures.field and measures.field.vessel else "the cells' common direction"
        yield (
            f"Rolling velocity is each cell's net distance along {line} over the time elapsed, and is reported as the "
            f"median over cells that were seen for at least {_duration(rules.shortest_track, measures)} or over half "
            f"the length analysed. A stop of over {_duration(rules.shortest_arrest, measures)} is an arrest, and no "
            "part of the rolling."
        )
    if "time_paused_percent" in measured:
        yield (
            f"A pause is a stretch of {_duration(rules.shortest_pause, measures)} or more at under "
            f"{rules.pause_velocity_ratio:.0%} of the cell's own velocity."
        )
    if "rolling_flux_per_min" in measured:
        share = measures.definitions.counting_line_percent
        yield f"Rolling flux is the number of cells per minute that rolled across a line {share:g}% of the way along."
    if "unexplained_percent" in measured:
        missed = measures.quantities["unexplained_percent"].value
        yield f"A second search of some frames found {missed:.0f}% of the moving cells, by contrast, untracked."


def _classes(measures: SiteMeasures, measured: set[str]) -> Iterator[str]:
    if "flowing_count" in measured:
        limit = "the critical velocity, Vm e (2 - e) with e the cell's diameter over the vessel's, of "
        limit = limit if "critical_velocity_um_s" in measured else ""
        speed = f"{measures.site.fastest_rolling:.4g} {measures.recording.velocity_symbol}"
        yield f"Cells faster than {limit}{speed} were classed as flowing."
    still = (
        f"Cells that stayed within one cell diameter ({measures.rules.diameter:.3g} {measures.recording.length_symbol})"
    )
    if "adherent_count" in measured:
        yield (
            f"{still} for {measures.definitions.adhesion_s:g} s were classed as adherent, and those that were still "
            "but seen for less as stationary."
        )
    else:
        yield f"{still} and did not advance were classed as stationary."


def _cascade(measures: SiteMeasures, measured: set[str]) -> Iterator[str]:
    definitions = measures.definitions
    if "crawling_count" in measured:
        yield (
            "Adherent cells that got more than a diameter from where they had arrested were classed as crawling, and "
            "their speed is path length over time, sampled no more often than every "
            f"{definitions.crawling_sample_s:g} s."
        )
    if "transmigrating_count" in measured:
        yield "A cell had transmigrated once it went from an arrest in the lumen to lying wholly outside the wall."
    if "emigrated_count" in measured:
        yield (
            f"Emigrated cells are those outside the lumen and within {definitions.emigrated_within_um:g} µm of its "
            "wall in the last frame."
        )
    if "label_threshold" in measured:
        how = "Otsu's method on a logarithmic scale" if definitions.label_threshold is None else "the user"
        yield (
            "Cells were taken as labelled if their median brightness over the background, in the label's channel, "
            f"exceeded {measures.quantities['label_threshold']} grey levels, as set by {how}."
        )


def _blood_flow(measures: SiteMeasures, measured: set[str]) -> Iterator[str]:
    definitions = measures.definitions
    if "wall_shear_rate_per_s" in measured:
        yield (
            f"Mean blood velocity Vm is the centreline velocity ({definitions.centreline_velocity_um_s:g} µm/s) over "
            f"{definitions.centreline_to_mean_ratio:g}, and wall shear rate is k 8 Vm / D, with "
            f"k = {definitions.shear_factor:g} and D the vessel's diameter."
        )
    if "rolling_flux_fraction_percent" in measured:
        yield (
            "The rolling flux fraction is the rolling flux over the total flux, which is the blood count "
            f"({definitions.blood_count_per_ul:g} per µl) times Vm πD²/4."
        )
