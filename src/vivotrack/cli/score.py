"""`vivotrack score`: compare tracks with the truth."""

import json
import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from vivotrack.cli.options import Overwrite, ScaleOptions, refuse_if_taken, typed_numbers
from vivotrack.cli.terminal import print_table
from vivotrack.core.errors import InputError

PLOT_ENDINGS = (".png", ".pdf", ".svg")
PLOT_DPI = 200

OPENING = "{targets} targets and {tracks} tracks gave {paired} pairs, by {paired_by}. The gate is {gate:g} {gate_unit}."
# Each score's key, label and unit, under its heading.
SECTIONS = {
    "Cells (Cui et al.)": [
        ("frames_tracked_pct", "Frames tracked", "%"),
        ("last_frame_tracked_pct", "Targets tracked in their last frame", "%"),
        ("all_frames_tracked_pct", "Targets tracked in every frame", "%"),
        ("rmse_{length}", "RMSE in tracked frames", "{length}"),
    ],
    "Points (Karim et al., TAP-Vid)": [
        ("mean_error_{length}", "Mean error distance", "{length}"),
        ("estimated_pct", "Labels with an estimate", "%"),
        ("delta_avg_pct", "delta_avg at {thresholds_px} px", "%"),
        ("jaccard_pct", "Average Jaccard", "%"),
        ("occlusion_accuracy_pct", "Occlusion accuracy", "%"),
    ],
    "Points in space (STIR)": [
        ("mean_error_mm", "Mean error distance", "mm"),
        ("median_error_mm", "Median error distance", "mm"),
        ("estimated_3d_pct", "Labels with an estimate", "%"),
        ("delta_avg_3d_pct", "delta_avg at {thresholds_mm} mm", "%"),
        ("jaccard_3d_pct", "Average Jaccard", "%"),
    ],
    "Identity": [("idf1_pct", "IDF1", "%"), ("id_precision_pct", "Precision", "%"), ("id_recall_pct", "Recall", "%")],
    "Velocity, tracks less truth (n = {velocity_targets})": [
        ("velocity_bias", "Bias", "{velocity_unit}"),
        ("velocity_lower_limit", "Lower 95% limit of agreement", "{velocity_unit}"),
        ("velocity_upper_limit", "Upper 95% limit of agreement", "{velocity_unit}"),
        ("velocity_r", "Pearson's r", ""),
    ],
}


def score(
    tracks: Annotated[Path, Argument(metavar="TRACKS", help="A results folder, or a file of tracks.")],
    truth: Annotated[Path, Argument(metavar="TRUTH", help="The true or manual tracks, in any format that is read.")],
    scale: ScaleOptions,
    gate_um: Annotated[
        float | None, Option(metavar="UM", help="A track is on a target within this; 2 by default.")
    ] = None,
    gate_px: Annotated[
        float | None, Option(metavar="PX", help="The same in pixels; 8 where no scale is known.")
    ] = None,
    pair_by: Annotated[str, Option(metavar="auto|id|position", help="How to pair tracks with targets.")] = "auto",
    some_labelled: Annotated[bool, Option("--some-labelled", help="The truth leaves some targets out.")] = False,
    thresholds_px: Annotated[
        str | None, Option(metavar="PX,PX,...", help="For delta_avg and the Jaccard; 1,2,4,8,16 by default.")
    ] = None,
    thresholds_mm: Annotated[
        str | None, Option(metavar="MM,MM,...", help="The same in space; 2,4,8,16,32 by default.")
    ] = None,
    resize: Annotated[
        int | None, Option(metavar="PX", help="Count --thresholds-px in a frame resized to this square, as 256.")
    ] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Save the Bland-Altman plot as PNG, PDF or SVG.")] = None,
    overwrite: Overwrite = False,
    as_json: Annotated[bool, Option("--json", help="Print the scores as JSON.")] = False,
) -> None:
    """Score tracks against the truth, or against manual tracks."""
    from vivotrack.formats import read_tracks
    from vivotrack.scoring import all_scores, match, velocity_agreement

    if plot is not None and plot.suffix.lower() not in PLOT_ENDINGS:
        raise InputError(f"the ending of {plot.name} names no picture format: end it in {', '.join(PLOT_ENDINGS)}")
    if plot is not None:
        refuse_if_taken(plot, overwrite)
    typed = {"px": thresholds_px, "mm": thresholds_mm}
    thresholds = {f"thresholds_{unit}": _thresholds(text, unit) for unit, text in typed.items() if text is not None}
    ours, theirs = (read_tracks(path, **scale.keywords()) for path in (tracks, truth))
    matching = match(
        ours, theirs, gate_um=gate_um, gate_px=gate_px, pair_by=pair_by.lower(), all_labelled=not some_labelled
    )
    scores = all_scores(matching, resize_px=resize, **thresholds)
    if plot is not None:
        from vivotrack.core.atomic import written_whole
        from vivotrack.report.agreement import bland_altman

        with written_whole(plot) as draft:
            bland_altman(velocity_agreement(matching)).savefig(draft, dpi=PLOT_DPI)
    if as_json:
        print(json.dumps(scores, indent=2))
        return
    _print_scores(scores | {"length": "px" if matching.to_um is None else "um"})
    if scores["tracks"] > scores["paired"] and not some_labelled:
        print("\nIDF1 counts tracks with no target as false. If the truth leaves targets out, give --some-labelled.")
    if plot is None and scores["velocity_targets"] > 1:
        print("\nFor the Bland-Altman plot of the velocities, give --plot FILE.")


def _thresholds(text: str, unit: str) -> tuple[float, ...]:
    option = f"--thresholds-{unit}"
    distances = typed_numbers(text, option, "distances with commas between them", text.count(",") + 1)
    if min(distances) <= 0:  # as a decimal comma makes of 0,5
        raise InputError(f"{option} cannot be {text}: give distances above 0, with decimal points, as in 0.5,1,2")
    return distances


def _print_scores(scores: dict[str, Any]) -> None:
    lists = {name: ", ".join(f"{one:g}" for one in value) for name, value in scores.items() if isinstance(value, list)}

    def filled(text: str) -> str:
        return text.format(**scores | lists)

    print(_with_micro_sign(filled(OPENING)))
    for heading, rows in SECTIONS.items():
        if filled(rows[0][0]) in scores:
            print(f"\n{filled(heading)}")
            print_table([(filled(label), _shown(scores[filled(key)], filled(unit))) for key, label, unit in rows])


def _with_micro_sign(text: str) -> str:
    return re.sub(r"\bum\b", "µm", text)


def _shown(value: float | None, unit: str) -> str:
    return "not measured" if value is None else f"{value:.{1 if unit == '%' else 3}f} {_with_micro_sign(unit)}"
