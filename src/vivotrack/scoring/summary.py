"""Every score at once, as `vivotrack score --json` prints them."""

from typing import Any

import pandas as pd

from vivotrack.core.tracks import Tracks
from vivotrack.scoring.accuracy import cell_scores, identity_scores, point_scores
from vivotrack.scoring.matching import Matching, match
from vivotrack.scoring.velocity import velocity_agreement


def score(tracks: Tracks | pd.DataFrame, truth: Tracks | pd.DataFrame, **rules: Any) -> dict[str, Any]:
    """`match` the tracks with the truth, and give `all_scores`."""
    return all_scores(match(tracks, truth, **rules))


def all_scores(matching: Matching) -> dict[str, Any]:
    """What was compared, and each measure by name. What cannot be measured is None."""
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
        **point_scores(matching),
        **identity_scores(matching),
        "velocity_targets": len(velocity.velocities),
        "velocity_unit": velocity.unit,
        "velocity_bias": velocity.bias,
        "velocity_lower_limit": lower,
        "velocity_upper_limit": upper,
        "velocity_r": velocity.correlation,
    }
