"""Every score at once, as `vivotrack score --json` prints them."""

from typing import Any

import pandas as pd

from vivotrack.core.tracks import Tracks
from vivotrack.scoring.accuracy import cell_scores, depth_scores, identity_scores, point_scores
from vivotrack.scoring.matching import Matching, match
from vivotrack.scoring.settings import STIR_THRESHOLDS_MM, Thresholds
from vivotrack.scoring.velocity import velocity_agreement


def score(tracks: Tracks | pd.DataFrame, truth: Tracks | pd.DataFrame, **rules: Any) -> dict[str, Any]:
    """Pair the tracks with the truth, and give every score by name. What cannot be measured is None.

    Parameters
    ----------
    tracks, truth
        A plain table is in pixels. The truth may label only some frames.
    **rules
        `gate_um`, `gate_px`, `pair_by`, `thresholds_px` and `thresholds_mm`, as the options of `vivotrack score`;
        `resize_px` for `--resize`, and `all_labelled=False` for `--some-labelled`.
    """
    thresholds = {name: rules.pop(name) for name in Thresholds.model_fields if name in rules}
    return all_scores(match(tracks, truth, **rules), **thresholds)


def all_scores(matching: Matching, **thresholds: Any) -> dict[str, Any]:
    """What was compared, and each measure by name. What cannot be measured is None.

    The measures in space are there only if both sides have `x_mm, y_mm, z_mm`.

    Parameters
    ----------
    **thresholds
        `thresholds_px`, `thresholds_mm` and `resize_px`, as for `score`.
    """
    chosen, in_space = Thresholds(**thresholds), {}
    if chosen.thresholds_mm or "error_mm" in matching.labels:
        thresholds_mm = chosen.thresholds_mm or STIR_THRESHOLDS_MM
        in_space = {"thresholds_mm": list(thresholds_mm), **depth_scores(matching, thresholds_mm)}
    velocity = velocity_agreement(matching)
    lower, upper = velocity.limits or (None, None)
    return {
        "targets": int(matching.labels.track_id.nunique()),
        "tracks": int(matching.found.track_id.nunique()),
        "paired": int(matching.labels.found_id.nunique()),
        "paired_by": matching.paired_by,
        "gate": matching.gate,
        "gate_unit": matching.gate_unit,
        **cell_scores(matching),
        "thresholds_px": list(chosen.thresholds_px),
        **point_scores(matching, chosen.thresholds_px, chosen.resize_px),
        **in_space,
        **identity_scores(matching),
        "velocity_targets": len(velocity.velocities),
        "velocity_unit": velocity.unit,
        "velocity_bias": velocity.bias,
        "velocity_lower_limit": lower,
        "velocity_upper_limit": upper,
        "velocity_r": velocity.correlation,
    }
