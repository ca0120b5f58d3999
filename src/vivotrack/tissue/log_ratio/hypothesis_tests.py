"""P-values of three tests, for each row of a float32 table of samples.

A row with no spread is the difference of two equal descriptors, or of two a constant apart. It counts as normal.
"""

import math

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel, step

_NO_SPREAD = 1e-5  # above the rounding of float32 log-ratios


@kernel
def t_test(differences: Array) -> Array:
    """Student's two-sided test of a zero mean: the paired t-test, given the pairs' differences."""
    count = differences.shape[1]
    p_values = np.empty(len(differences))
    for row in range(len(differences)):
        mean, variance, _, _ = _moments(differences[row])
        if variance < _NO_SPREAD**2:
            p_values[row] = abs(mean) < _NO_SPREAD
        else:
            p_values[row] = _student_tails(abs(mean) * math.sqrt((count - 1) / variance), count - 1)
    return p_values


@kernel
def jarque_bera(samples: Array) -> Array:
    """The test of a normal skewness and kurtosis, against chi-squared with two degrees of freedom."""
    p_values = np.ones(len(samples))
    for row in range(len(samples)):
        _, variance, third, fourth = _moments(samples[row])
        if variance >= _NO_SPREAD**2:
            statistic = samples.shape[1] / 6 * (third**2 / variance**3 + (fourth / variance**2 - 3) ** 2 / 4)
            p_values[row] = math.exp(-statistic / 2)
    return p_values


def lilliefors(samples: Array) -> Array:
    """The Kolmogorov-Smirnov test against a fitted normal, for up to 100 values in a row.

    The p-values are Dallal and Wilkinson's (1986). These hold up to 0.1; a greater one says only that it is greater.
    """
    count = samples.shape[1]
    gap = _greatest_gaps(np.sort(samples, axis=1))
    shifted = count + 2.78019
    exponent = -7.01256 * gap**2 * shifted + 2.99587 * gap * shifted**0.5
    return np.asarray(np.minimum(np.exp(exponent - 0.122119 + 0.974598 / count**0.5 + 1.67997 / count), 1))


@kernel
def _greatest_gaps(ordered: Array) -> Array:
    """How far each sorted row's empirical distribution strays from the normal of its own mean and deviation."""
    count = ordered.shape[1]
    gaps = np.zeros(len(ordered))
    for row in range(len(ordered)):
        mean, variance, _, _ = _moments(ordered[row])
        if variance >= _NO_SPREAD**2:
            scale = math.sqrt((count - 1) / (2 * count * variance))
            for k in range(count):
                expected = (1 + math.erf((ordered[row, k] - mean) * scale)) / 2
                gaps[row] = max(gaps[row], expected - k / count, (k + 1) / count - expected)
    return gaps


@step
def _moments(values: Array) -> tuple[float, float, float, float]:
    """The mean, and the second to fourth moments about it."""
    count = len(values)
    mean = second = third = fourth = 0.0
    for k in range(count):
        mean += values[k] / count
    for k in range(count):
        deviation = values[k] - mean
        second += deviation**2
        third += deviation**3
        fourth += deviation**4
    return mean, second / count, third / count, fourth / count


@step
def _student_tails(t: float, freedom: int) -> float:
    """Both tails of Student's distribution beyond t, by its finite series in the cosine of atan(t / sqrt(freedom))."""
    angle = math.atan(t / math.sqrt(freedom))
    cosine, odd = math.cos(angle), freedom % 2
    term, series = cosine if odd else 1.0, 0.0
    for power in range(odd, freedom - 1, 2):
        series += term
        term *= cosine * cosine * (power + 1) / (power + 2)
    within = math.sin(angle) * series
    return max(1 - ((angle + within) * 2 / math.pi if odd else within), 0.0)
