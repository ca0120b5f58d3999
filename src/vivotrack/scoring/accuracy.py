"""The published measures of a tracker. Shares are in per cent, and what cannot be measured is None."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.scoring.matching import Matching, best_pairs

TAP_THRESHOLDS_PX = (1, 2, 4, 8, 16)

Scores = dict[str, float | None]


def known(value: float) -> float | None:
    """The value as JSON can hold it."""
    return float(value) if np.isfinite(value) else None


def cell_scores_by_target(matching: Matching) -> pd.DataFrame:
    """The four measures of Cui et al. (2008), one row per target, over the frames in which it is labelled visible.

    A frame is tracked when the error is under the gate. The RMSE (equation 29) counts tracked frames only.
    """
    labels = matching.labels[matching.labels.visible]
    tracked = labels.error < matching.gate
    targets = tracked.groupby(labels.track_id)
    rmse = (labels[["error_um", "error_px"]].where(tracked) ** 2).groupby(labels.track_id).mean() ** 0.5
    return pd.DataFrame(
        {
            "frames_tracked_pct": 100.0 * targets.mean(),
            "last_frame_tracked_pct": 100.0 * targets.last(),
            "all_frames_tracked_pct": 100.0 * targets.all(),
            "rmse_um": rmse.error_um,
            "rmse_px": rmse.error_px,
        }
    )


def cell_scores(matching: Matching) -> Scores:
    """The means of `cell_scores_by_target`, as in Table 1 of Cui et al. (2008)."""
    return {str(name): known(mean) for name, mean in cell_scores_by_target(matching).mean().items()}


def point_scores(matching: Matching, thresholds_px: Sequence[float] = TAP_THRESHOLDS_PX) -> Scores:
    """Mean error distance (Karim et al., equation 6), and the measures of TAP-Vid (Doersch et al. 2022).

    A target's first label is the query, and is left out. Thresholds are in the video's own pixels. The mean error
    is over visible labels that have an estimate, whose share is `estimated_pct`.
    """
    labels = matching.labels[matching.labels.track_id.duplicated()]
    real, said = labels.visible, labels.visible_found
    scores: Scores = {
        "mean_error_px": known(labels.error_px[real].mean()),
        "mean_error_um": known(labels.error_um[real].mean()),
        "estimated_pct": known(100 * labels.error[real].notna().mean()),
        "delta_avg_pct": None,
        "jaccard_pct": None,
        "occlusion_accuracy_pct": known(100 * (real == said).mean()),
    }
    if real.any() and matching.has_pixels:
        hits = [real & (labels.error_px < threshold) for threshold in thresholds_px]
        scores["delta_avg_pct"] = known(100 * np.mean([hit.sum() / real.sum() for hit in hits]))
        jaccards = [(hit & said).sum() / (real.sum() + (said & ~hit).sum()) for hit in hits]
        scores["jaccard_pct"] = known(100 * np.mean(jaccards))
    return scores


def identity_scores(matching: Matching) -> Scores:
    """IDF1, with its precision and recall (Ristani et al. 2016), over rows that are visible.

    It makes its own pairing: the one with the most rows within the gate.
    """
    near = matching.near
    labelled = (matching.truth.visible & matching.truth.whole).to_numpy()
    claimed = matching.found.visible.to_numpy() & _can_be_judged(matching)
    shared = near[labelled[near.truth_row] & claimed[near.found_row]].groupby(["truth_id", "found_id"]).size()
    hits = sum(shared[pair] for pair in best_pairs(shared).items())
    return {
        "idf1_pct": known(200 * hits / (labelled.sum() + claimed.sum())),
        "id_precision_pct": known(100 * hits / claimed.sum()) if claimed.any() else None,
        "id_recall_pct": known(100 * hits / labelled.sum()),
    }


def _can_be_judged(matching: Matching) -> Array:
    """Which of the tracks' rows the labels can show to be right or wrong."""
    truth, found, near = matching.truth, matching.found, matching.near
    rows = pd.RangeIndex(len(found))
    if not matching.all_labelled:  # only where a target that the track meets is labelled
        met = near[["truth_id", "found_id"]].drop_duplicates().merge(truth, left_on="truth_id", right_on="track_id")
        judged = pd.MultiIndex.from_frame(found[["track_id", "frame"]]).isin(
            pd.MultiIndex.from_frame(met[["found_id", "frame"]])
        )
    elif truth.groupby("track_id").frame.diff().median() == 1:  # labelled frame by frame, so an empty frame is empty
        judged = found.frame.between(truth.frame.min(), truth.frame.max()).to_numpy()
    else:
        judged = found.frame.isin(truth.frame).to_numpy()
    on_whole = truth.whole.to_numpy()[near.truth_row]
    on_cut_only = rows.isin(near.found_row[~on_whole]) & ~rows.isin(near.found_row[on_whole])
    return np.asarray(judged & ~on_cut_only)
