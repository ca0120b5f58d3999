"""Means, t-tests, rank tests and effect sizes. Every sample here holds one value per animal."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special, stats

from vivotrack.core.arrays import Array

CONFIDENCE = 0.95
_TAILS = np.array([1 - CONFIDENCE, 1 + CONFIDENCE]) / 2
_NO_SPREAD = 1e-9  # of the values' size; less is rounding


@dataclass(frozen=True)
class Estimate:
    """A sample's mean, with its confidence interval. What needs more animals is NaN."""

    n_animals: int
    mean: float = math.nan
    sd: float = math.nan
    sem: float = math.nan
    ci_low: float = math.nan
    ci_high: float = math.nan


@dataclass(frozen=True)
class Difference:
    """A sample less its reference. Where there can be no test, `reason` says why and the rest is NaN.

    Attributes
    ----------
    hedges_g
        The difference in standard deviations (pooled, or of the pairs' differences), corrected for small samples.
    rank_p
        Of the rank test, which does not assume normal values.
    """

    difference: float = math.nan
    ci_low: float = math.nan
    ci_high: float = math.nan
    hedges_g: float = math.nan
    g_ci_low: float = math.nan
    g_ci_high: float = math.nan
    t: float = math.nan
    df: float = math.nan
    p: float = math.nan
    rank_p: float = math.nan
    reason: str = ""


def estimate(values: Array) -> Estimate:
    count = len(values)
    if count < 2:
        return Estimate(count, *values)
    mean, sd = values.mean(), values.std(ddof=1)
    sem = sd / math.sqrt(count)
    return Estimate(count, mean, sd, sem, *(mean + sem * stats.t.ppf(_TAILS, count - 1)))


def welch(values: Array, reference: Array) -> Difference:
    """Welch's two-sided t-test, which does not assume equal variances, and the Mann-Whitney test."""
    counts = np.array([len(values), len(reference)])
    difference = values.mean() - reference.mean() if counts.all() else math.nan
    if counts.min() < 2:
        return Difference(difference, reason="needs two or more animals in each group")
    pooled_sd = math.sqrt(np.average([values.var(ddof=1), reference.var(ddof=1)], weights=counts - 1))
    if _is_rounding(pooled_sd, values, reference):
        return Difference(difference, reason="the animals of each group do not vary")
    effect = _effect_size(difference / pooled_sd, 1 / (1 / counts).sum(), counts.sum() - 2)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # where one group does not vary
        test = stats.ttest_ind(values, reference, equal_var=False)
    return _tested(difference, test, effect, stats.mannwhitneyu(values, reference).pvalue)


def paired(values: Array, reference: Array) -> Difference:
    """The two-sided t-test of each animal's own difference, and Wilcoxon's signed-rank test."""
    change = estimate(values - reference)
    if change.n_animals < 2:
        return Difference(change.mean, reason="needs two or more animals that were measured in both groups")
    if _is_rounding(change.sem, values, reference):
        return Difference(change.mean, reason="every animal changed by the same amount")
    effect = _effect_size(change.mean / change.sd, change.n_animals, change.n_animals - 1)
    return _tested(change.mean, stats.ttest_rel(values, reference), effect, stats.wilcoxon(values, reference).pvalue)


def holm(p: Array) -> Array:
    """Holm's step-down adjustment for several tests. NaN is no test, and stays NaN."""
    count = np.isfinite(p).sum()
    rising = np.argsort(p)[:count]
    adjusted = np.full(len(p), np.nan)
    adjusted[rising] = np.maximum.accumulate(p[rising] * np.arange(count, 0, -1)).clip(max=1)
    return adjusted


def _is_rounding(error: float, *samples: Array) -> bool:
    return bool(error <= _NO_SPREAD * np.abs(np.concatenate(samples)).max())


def _tested(difference: float, test: Any, effect: tuple[float, float, float], rank_p: float) -> Difference:
    low, high = test.confidence_interval(CONFIDENCE)
    return Difference(difference, low, high, *effect, test.statistic, test.df, test.pvalue, rank_p)


def _effect_size(d: float, effective_count: float, df: int) -> tuple[float, float, float]:
    """Hedges' g from Cohen's d, and the true effect's interval from the noncentral t distribution."""
    if df < 2:  # d has no finite mean, so no factor can make it unbiased
        return math.nan, math.nan, math.nan
    unbiasing = math.exp(math.lgamma(df / 2) - math.lgamma((df - 1) / 2)) / math.sqrt(df / 2)
    root = math.sqrt(effective_count)
    high, low = special.nctdtrinc(df, _TAILS, d * root) / root
    return unbiasing * d, low, high
