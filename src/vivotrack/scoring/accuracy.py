"""The published measures of a tracker. Shares are in per cent, and what cannot be measured is None."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.core.errors import InputError
from vivotrack.scoring.matching import Matching, best_pairs
from vivotrack.scoring.settings import STIR_THRESHOLDS_MM, TAP_THRESHOLDS_PX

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


def point_scores(
    matching: Matching, thresholds_px: Sequence[float] = TAP_THRESHOLDS_PX, resize_px: int | None = None
) -> Scores:
    """Mean error distance (Karim et al., equation 6), and the measures of TAP-Vid (Doersch et al. 2022).

    A target's first label is the query, and is left out. The mean error is over visible labels that have an estimate,
    whose share is `estimated_pct`.

    Parameters
    ----------
    thresholds_px, resize_px
        The thresholds are in the video's own pixels, or in those of its frame resized to a square of this side.
    """
    labels = _after_queries(matching)
    real, said, errors_px = labels.visible, labels.visible_found, labels.error_px
    if resize_px is not None:
        if matching.field is None:
            raise InputError("the frame's size is not known, so it cannot be resized: give a results folder as TRACKS")
        offsets = (
            (labels.x - labels.x_found) / matching.field.width,
            (labels.y - labels.y_found) / matching.field.height,
        )
        errors_px = resize_px * np.hypot(*offsets)
    delta_avg, jaccard = _within(errors_px, real, said, thresholds_px) if matching.has_pixels else (None, None)
    return {
        "mean_error_px": known(labels.error_px[real].mean()),
        "mean_error_um": known(labels.error_um[real].mean()),
        "estimated_pct": known(100 * labels.error[real].notna().mean()),
        "delta_avg_pct": delta_avg,
        "jaccard_pct": jaccard,
        "occlusion_accuracy_pct": known(100 * (real == said).mean()),
    }


def depth_scores(matching: Matching, thresholds_mm: Sequence[float] = STIR_THRESHOLDS_MM) -> Scores:
    """As `point_scores`, by the distance in space and over the labels that both eyes see."""
    if "error_mm" not in matching.labels:
        raise InputError("scores in millimetres need x_mm, y_mm and z_mm: give them in both the tracks and the truth")
    labels = _after_queries(matching)
    real, errors_mm = labels.visible_3d, labels.error_mm
    delta_avg, jaccard = _within(errors_mm, real, labels.visible_3d_found, thresholds_mm)
    return {
        "mean_error_mm": known(errors_mm[real].mean()),
        "median_error_mm": known(errors_mm[real].dropna().median()),
        "estimated_3d_pct": known(100 * errors_mm[real].notna().mean()),
        "delta_avg_3d_pct": delta_avg,
        "jaccard_3d_pct": jaccard,
    }


def _after_queries(matching: Matching) -> pd.DataFrame:
    return matching.labels[matching.labels.track_id.duplicated()]


def _within(
    errors: pd.Series, real: pd.Series, said: pd.Series, thresholds: Sequence[float]
) -> tuple[float | None, float | None]:
    """delta_avg and the average Jaccard, from which labels are visible and which are said to be."""
    if not real.any():
        return None, None
    hits = [real & (errors < threshold) for threshold in thresholds]
    jaccards = [(hit & said).sum() / (real.sum() + (said & ~hit).sum()) for hit in hits]
    return known(100 * np.mean([hit.sum() / real.sum() for hit in hits])), known(100 * np.mean(jaccards))


def identity_scores(matching: Matching) -> Scores:
    """IDF1, with its precision and recall (Ristani et al. 2016), over rows that are visible.

    It makes its own pairing: the one with the most rows within the gate.
    """
    near = matching.near
    labelled = (matching.truth.visible & matching.truth.whole).to_numpy()
    claimed = matching.found.visible.to_numpy() & _can_be_judged(matching)
    shared = near[labelled[near.truth_row] & claimed[near.found_row]].groupby(["truth_id", "found_id"]).size()
    hits = shared[shared.index.isin(best_pairs(shared).items())].sum()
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
