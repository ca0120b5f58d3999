"""Decide which track stands for which labelled target."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from vivotrack.core.arrays import Array
from vivotrack.core.errors import InputError
from vivotrack.core.field import FieldOfView
from vivotrack.core.tracks import IN_SPACE, KEY, Tracks
from vivotrack.scoring.settings import MatchSettings

GATE_UM = 2.0  # as in Cui et al. (2008)
UNSCALED_GATE_PX = 8.0
SAME_SCALE_TOLERANCE = 0.01
XY, XYZ = ["x", "y"], IN_SPACE
_WORTH_STEP = 1e-4  # in whole steps the solver's sums are exact


@dataclass(frozen=True, eq=False)
class Matching:
    """Tracks set against labels. Every table's `x, y` are in pixels, or in micrometres if neither side has pixels.

    Attributes
    ----------
    labels
        The truth's rows, but for those with `whole` false. `found_id, x_found, y_found, visible_found` are of the
        paired track in that frame. `error` is the distance in `gate_unit`; `error_px` and `error_um` are NaN where
        their unit is not to be had. All three are NaN where the paired track has no row. If both sides have places in
        space, there are also `error_mm`, `visible_3d` and `visible_3d_found`.
    found, truth
        The two sides' whole tables.
    near
        The positions, `truth_row` and `found_row`, of any two rows of one frame that lie within the gate.
    to_um
        What to multiply `x, y` by, if known.
    """

    labels: pd.DataFrame
    found: pd.DataFrame
    truth: pd.DataFrame
    near: pd.DataFrame
    gate: float
    gate_unit: Literal["um", "px"]
    paired_by: Literal["id", "position"]
    all_labelled: bool
    has_pixels: bool
    to_um: Array | None
    field: FieldOfView | None


def match(tracks: Tracks | pd.DataFrame, truth: Tracks | pd.DataFrame, **rules: Any) -> Matching:
    """Pair each labelled target with at most one track.

    Parameters
    ----------
    tracks, truth
        Either may be in pixels or in micrometres; a scale or rate that one knows serves both. A plain table is in
        pixels. The truth may label only some frames.
    **rules
        `gate_um`, `gate_px`, `pair_by` and `all_labelled`, as for `score`. The gate is 2 µm by
        default, or 8 px with no scale to be had.
    """
    settings = MatchSettings(**rules)
    ours, theirs = (side if isinstance(side, Tracks) else Tracks(side) for side in (tracks, truth))
    found, real, to_px, to_um = _in_one_unit(ours, theirs)
    real["whole"] = real.whole.astype(bool) if "whole" in real else True
    if not (real.whole & real.visible).any():
        raise InputError("the truth has no visible target to score against: give a file with at least one label")
    gate, gate_unit, to_gate = _gate(settings, to_px, to_um)
    near = _near(real, found, to_gate / gate)
    namesakes = _namesakes(real, found, to_gate / gate)
    by_id = settings.pair_by == "id" or (settings.pair_by == "auto" and 0 < len(namesakes) == namesakes.sum())
    pairs = {int(number): int(number) for number in namesakes.index} if by_id else {}
    if settings.pair_by != "id":
        free = near[~near.truth_id.isin(pairs) & ~near.found_id.isin(pairs)]
        pairs |= best_pairs(free.groupby(["truth_id", "found_id"]).closeness.sum())

    labels = real.loc[real.whole, [*KEY, *XY, "visible", "time_s"]]
    labels["found_id"] = labels.track_id.map(pairs).astype("Int64")
    estimates = found[[*KEY, *XY, "visible", "time_s"]].rename(columns={"track_id": "found_id"})
    labels = labels.merge(estimates, "left", on=["found_id", "frame"], suffixes=("", "_found"))
    labels["visible_found"] = labels.visible_found.eq(True)
    labels["time_s"] = labels.pop("time_s_found").fillna(labels.time_s)
    offsets = labels[XY].to_numpy() - labels[["x_found", "y_found"]].to_numpy()
    for name, factor in {"error": to_gate, "error_px": to_px, "error_um": to_um}.items():
        labels[name] = np.nan if factor is None else np.linalg.norm(offsets * factor, axis=1)
    if all(name in side for side in (real, found) for name in XYZ):
        _add_depth(labels, real, found)
    return Matching(
        labels=labels,
        found=found,
        truth=real,
        near=near,
        gate=gate,
        gate_unit=gate_unit,
        paired_by="id" if by_id else "position",
        all_labelled=settings.all_labelled,
        has_pixels=to_px is not None,
        to_um=to_um,
        field=ours.field,
    )


def best_pairs(worth: pd.Series) -> dict[int, int]:
    """The one-to-one choice among `(truth_id, found_id)` entries that has the greatest total worth."""
    if worth.empty:
        return {}
    (rows, truth_ids), (columns, found_ids) = (pd.factorize(worth.index.get_level_values(side)) for side in (0, 1))
    # Each target may take a column of its own instead, for no worth. The solver takes 0 for no entry, hence the 1.
    pairs = sparse.coo_array((1 + np.ceil(worth.to_numpy() / _WORTH_STEP), (rows, columns)))
    choices = sparse.hstack([pairs, sparse.eye_array(len(truth_ids))], format="csr")
    rows, columns = min_weight_full_bipartite_matching(choices, maximize=True)
    is_paired = columns < len(found_ids)
    return dict(zip(truth_ids[rows[is_paired]].tolist(), found_ids[columns[is_paired]].tolist(), strict=True))


def _add_depth(labels: pd.DataFrame, truth: pd.DataFrame, found: pd.DataFrame) -> None:
    """In space, a target is visible where both eyes see it. A label with no place there is not."""
    real = labels[KEY].merge(truth, "left", on=KEY)
    said = labels[["found_id", "frame"]].merge(found.rename(columns={"track_id": "found_id"}), "left")
    places = []
    for side, name in ((real, "visible_3d"), (said, "visible_3d_found")):
        places.append(side[XYZ].apply(pd.to_numeric, errors="coerce").to_numpy(float))
        in_right = side.visible_right.ne(False) if "visible_right" in side else True
        labels[name] = side.visible.eq(True) & in_right & np.isfinite(places[-1]).all(axis=1)
    labels["error_mm"] = np.linalg.norm(places[0] - places[1], axis=1)


def _in_one_unit(tracks: Tracks, truth: Tracks) -> tuple[pd.DataFrame, pd.DataFrame, Array | None, Array | None]:
    """Copies of both tables in one unit, and what turns that unit into pixels and into micrometres."""
    sizes = [np.array(size) for side in (tracks, truth) if (size := side.calibration.pixel_size_um)]
    if len(sizes) == 2 and not np.allclose(sizes[0], sizes[1], rtol=SAME_SCALE_TOLERANCE):
        raise InputError(
            "the tracks have pixels of {:g} by {:g} µm and the truth of {:g} by {:g} µm: ".format(*sizes[0], *sizes[1])
            + "give the right size with --pixel-size"
        )
    found, real = tracks.to_dataframe(), truth.to_dataframe()
    if sizes:
        for side, table in ((tracks, found), (truth, real)):
            table[XY] /= sizes[0] if side.unit == "um" else 1
        return found, real, np.ones(2), sizes[0]
    if tracks.unit != truth.unit:
        raise InputError(f"the tracks are in {tracks.unit} and the truth in {truth.unit}: give --pixel-size")
    return (found, real, np.ones(2), None) if tracks.unit == "px" else (found, real, None, np.ones(2))


def _gate(rules: MatchSettings, to_px: Array | None, to_um: Array | None) -> tuple[float, Literal["um", "px"], Array]:
    if to_um is not None and rules.gate_px is None:
        return rules.gate_um or GATE_UM, "um", to_um
    if to_px is None or (rules.gate_px is None and rules.gate_um):
        raise InputError("the gate is not in the tracks' unit, and no scale is known: give --pixel-size")
    return rules.gate_px or UNSCALED_GATE_PX, "px", to_px


def _near(truth: pd.DataFrame, found: pd.DataFrame, to_gates: Array) -> pd.DataFrame:
    """Every two rows of one frame that lie within the gate. `closeness` falls from 1 to 0 across it."""
    # Frames are laid two gates apart on a third axis, so that one query covers them all.
    real, said = (KDTree(np.column_stack([side[XY] * to_gates, 2.0 * side.frame])) for side in (truth, found))
    pairs = real.sparse_distance_matrix(said, 1.0, output_type="ndarray")
    pairs = pairs[pairs["v"] < 1]
    return pd.DataFrame(
        {
            "truth_row": pairs["i"],
            "found_row": pairs["j"],
            "truth_id": truth.track_id.to_numpy()[pairs["i"]],
            "found_id": found.track_id.to_numpy()[pairs["j"]],
            "closeness": 1 - pairs["v"] ** 2,
        }
    )


def _namesakes(truth: pd.DataFrame, found: pd.DataFrame, to_gates: Array) -> pd.Series:
    """For each id on both sides, whether the two are within the gate in the first frame that they share."""
    first = truth.merge(found, on=KEY, suffixes=("", "_found")).drop_duplicates("track_id").set_index("track_id")
    offsets = (first[XY].to_numpy() - first[["x_found", "y_found"]].to_numpy()) * to_gates
    together = pd.Series(np.linalg.norm(offsets, axis=1) < 1, first.index)
    return together.reindex(np.intersect1d(truth.track_id, found.track_id), fill_value=False)
