"""Which of the things that the detector finds are meant: those like the plainest, or those like the user's examples."""

import numpy as np
from scipy.special import expit

from vivotrack.cells.detect.network import RADIUS_PX
from vivotrack.core.arrays import Array

_DIMNESS_COST, _MOST_DIMNESS_COST = 3.0, 3.5  # for each e-fold of contrast; a sure cell is kept however dim it is
_LEAST_SIZE_SPREAD, _USUAL_SPREADS = 0.09, 2.5  # in the logarithm of the radius; so many spreads cost nothing
_NEAR_SIZE = 0.2
_POLARITY_COST = 3.0
_TYPICAL_LOG_ODDS = 1.0  # for being like the others
_SPREAD_PER_MEDIAN = 1.48

_FEATURES = ("bias", "log_odds", "size", "size_squared", "contrast", "clutter", "blur", "core", "body", "rim", "halo")
# Before any example is seen, the detector is believed, and each weight is about as sure as this.
_PRIOR_WEIGHTS = np.array([0, 0.7, 0, -4, 0, 0, 0, 0, 0, 0, 0])
_PRIOR_SPREADS = np.array([3, 0.4, 3, 4, 2, 0.7, 1, 1.5, 1.5, 1.5, 1.5])
_MOST_LOG_ODDS = 5.0
_NEWTON_STEPS = 20


def typicality(cells: Array, track: Array) -> Array:
    """For each track of `CELL` records, the log-odds that it is a cell of the kind that stands out most."""
    each = cells["log_odds"], np.log(cells["radius"] / RADIUS_PX), np.log(cells["contrast"]), cells["profile"].mean(1)
    log_odds, size, contrast, polarity = (track_means(values, track) for values in each)
    # The typical cell is a sure one near the size that was looked for, and those that give most light count most.
    weights = np.bincount(track) * expit(log_odds) ** 4 * np.exp(contrast + 2 * size - 0.5 * (size / _NEAR_SIZE) ** 2)
    weights += 1e-30

    def typical(values: Array) -> float:
        return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))

    size_miss = np.abs(size - typical(size))
    spreads = size_miss / max(_SPREAD_PER_MEDIAN * typical(size_miss), _LEAST_SIZE_SPREAD)
    return np.asarray(
        log_odds
        + _TYPICAL_LOG_ODDS
        - np.maximum(spreads**2 - _USUAL_SPREADS**2, 0) / 2
        - np.clip(_DIMNESS_COST * (typical(contrast) - contrast), 0, _MOST_DIMNESS_COST)
        - _POLARITY_COST * np.minimum((polarity - typical(polarity)) ** 2, 1)
    )


def track_means(values: Array, track: Array) -> Array:
    return np.asarray(np.bincount(track, values) / np.bincount(track))


def fit_weights(cells: Array, is_wanted: Array) -> dict[str, float]:
    """Logistic regression with a prior, so that a handful of examples moves it only a little."""
    features = _features(cells)
    middle = np.r_[0, features[is_wanted, 1:].mean(axis=0)] * (_PRIOR_WEIGHTS == 0)  # which the bias then speaks of
    features, weights, precision = features - middle, _PRIOR_WEIGHTS.astype(float), np.diag(_PRIOR_SPREADS**-2.0)
    for _ in range(_NEWTON_STEPS):
        said = expit(features @ weights)
        slope = features.T @ (is_wanted - said) - precision @ (weights - _PRIOR_WEIGHTS)
        weights += np.linalg.solve((features.T * (said * (1 - said) + 0.02)) @ features + precision, slope)
    weights[0] -= weights @ middle
    return dict(zip(_FEATURES, weights.tolist(), strict=True))


def wanted_log_odds(cells: Array, weights: dict[str, float]) -> Array:
    """For each `CELL` record, the log-odds that it is like the examples."""
    return np.asarray(_features(cells) @ np.array([weights.get(name, 0.0) for name in _FEATURES]))


def _features(cells: Array) -> Array:
    """None depends on the exposure, so that what is learnt in one video serves others."""
    size, ones = np.log(cells["radius"] / RADIUS_PX), np.ones(len(cells))
    contrast, clutter = (np.log(cells["contrast"] / cells[scale]) for scale in ("texture", "clutter"))
    log_odds = np.minimum(cells["log_odds"], _MOST_LOG_ODDS)
    return np.column_stack([ones, log_odds, size, size**2, contrast, clutter, cells["blur"], cells["profile"]])
