"""Align one template with the picture by an affine map, in Gauss-Newton steps as in Lucas and Kanade's method."""

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.jit import step
from vivotrack.tissue.anchored.nodes import (
    AREA,
    SIDE,
    SPACING_PX,
    STRONG,
    Index,
    Record,
    U,
    V,
)
from vivotrack.tissue.anchored.sampling import Levels, Pose, product, sample_patch

Information = tuple[float, float, float]

_MOST_STEPS = 4
_SETTLED_SAMPLES = 0.12
_STRONG_SETTLED_SAMPLES = 0.3  # a step from a strong match lands true
_HOPELESS_PER_STEP = 0.15  # it is given up while the correlation stays under this times the steps taken
_SHAPE_DAMPING = 12000.0  # a patch says little of its shape in one frame
_OUTLIER_SD = 1.5
_LEAST_COVER, _FULL_COVER = 0.3, 0.7  # shares of a patch that are free of glints and inside the picture
_INDEPENDENT_SHARE = 0.12  # of the samples, as their errors are correlated
_LEAST_VARIANCE_PX2 = (0.01, 0.1, 0.5)  # on each level, as no tissue deforms quite affinely

NO_INFORMATION = (0.0, 0.0, 0.0)
_INNER = np.maximum(abs(U), abs(V)) < SIDE / 2 - 1  # the rim only serves the gradients
_WINDOW = (_INNER * np.exp(-(U**2 + V**2) / (2 * 6.0**2))).astype(np.float32)
_WINDOW_SUM = float(_WINDOW.sum())
_ZERO, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)


@step
def _load(patch: Array, work: Record) -> None:
    """Take a stored patch into the workspace, with its gradients and the weight of each sample."""
    for k in range(AREA):
        work.template[k] = patch[k]
    for k in range(SIDE, AREA - SIDE):
        gx, gy = (
            _HALF * (work.template[k + 1] - work.template[k - 1]),
            _HALF * (work.template[k + SIDE] - work.template[k - SIDE]),
        )
        known = not np.isnan(gx + gy + work.template[k])
        work.gx[k], work.gy[k] = gx if known else _ZERO, gy if known else _ZERO
        work.usable[k] = _WINDOW[k] if known else _ZERO
    for k in range(AREA):
        work.template[k] = _ZERO if np.isnan(work.template[k]) else work.template[k]


@step
def _compare(work: Record) -> tuple[float, float, float]:
    """The correlation of sample and template, the variance of their difference, and the patch's usable share.

    Leaves each sample's error, free of gain and bias, and its Cauchy weight.
    """
    total = templates = samples = template_squares = sample_squares = products = _ZERO
    for k in range(AREA):
        missing = np.isnan(work.sample[k])
        weight, sample = _ZERO if missing else work.usable[k], _ZERO if missing else work.sample[k]
        work.weight[k], work.error[k] = weight, sample
        total += weight
        templates += weight * work.template[k]
        samples += weight * sample
        template_squares += weight * work.template[k] * work.template[k]
        sample_squares += weight * sample * sample
        products += weight * sample * work.template[k]
    if total < _LEAST_COVER * _WINDOW_SUM:
        return 0.0, 1.0, 0.0
    template_mean, sample_mean = templates / total, samples / total
    template_variance = template_squares / total - template_mean * template_mean + _HALF
    sample_variance = sample_squares / total - sample_mean * sample_mean + _HALF
    correlation = (products / total - template_mean * sample_mean) / np.sqrt(template_variance * sample_variance)
    gain = np.sqrt(template_variance / sample_variance)
    noise = template_variance * (2.02 - 2 * correlation)
    tolerance = np.float32(1 / (_OUTLIER_SD**2 * noise))
    for k in range(AREA):
        error = gain * (work.error[k] - sample_mean) - (work.template[k] - template_mean)
        work.error[k] = error
        work.weight[k] /= _ONE + tolerance * error * error
    return np.float64(correlation), noise, np.float64(total / _WINDOW_SUM)


@step
def _normal_equations(work: Record) -> None:
    """The lower triangle and right side for the shift, and its change along u and along v, in x and y."""
    xx = xy = yy = xxu = xyu = yyu = xxv = xyv = yyv = ex = ey = exu = eyu = exv = eyv = _ZERO
    xxuu = xyuu = yyuu = xxuv = xyuv = yyuv = xxvv = xyvv = yyvv = _ZERO
    for k in range(AREA):
        u, v, wx, wy = U[k], V[k], work.weight[k] * work.gx[k], work.weight[k] * work.gy[k]
        p, q, r, s, t = wx * work.gx[k], wx * work.gy[k], wy * work.gy[k], wx * work.error[k], wy * work.error[k]
        xx, xy, yy, ex, ey = xx + p, xy + q, yy + r, ex + s, ey + t
        xxu, xyu, yyu, exu, eyu = xxu + p * u, xyu + q * u, yyu + r * u, exu + s * u, eyu + t * u
        xxv, xyv, yyv, exv, eyv = xxv + p * v, xyv + q * v, yyv + r * v, exv + s * v, eyv + t * v
        xxuu, xyuu, yyuu = xxuu + p * u * u, xyuu + q * u * u, yyuu + r * u * u
        xxuv, xyuv, yyuv = xxuv + p * u * v, xyuv + q * u * v, yyuv + r * u * v
        xxvv, xyvv, yyvv = xxvv + p * v * v, xyvv + q * v * v, yyvv + r * v * v
    n = work.normal
    n[0, 0], n[0, 6] = xx, ex
    n[1, 0], n[1, 1], n[1, 6] = xy, yy, ey
    n[2, 0], n[2, 1], n[2, 2], n[2, 6] = xxu, xyu, xxuu, exu
    n[3, 0], n[3, 1], n[3, 2], n[3, 3], n[3, 6] = xyu, yyu, xyuu, yyuu, eyu
    n[4, 0], n[4, 1], n[4, 2], n[4, 3], n[4, 4], n[4, 6] = xxv, xyv, xxuv, xyuv, xxvv, exv
    n[5, 0], n[5, 1], n[5, 2], n[5, 3], n[5, 4], n[5, 5], n[5, 6] = xyv, yyv, xyuv, yyuv, xyvv, yyvv, eyv


@step
def _solve(work: Record, noise: float) -> Pose:
    """Damp the equations, the more so the noisier the match, and solve them by elimination."""
    n = work.normal
    for i in range(6):
        n[i, i] += noise * (1.0 if i < 2 else _SHAPE_DAMPING)
    for i in range(5, 0, -1):
        for row in range(i):
            factor = n[i, row] / n[i, i]
            for column in range(row + 1):
                n[row, column] -= factor * n[i, column]
            n[row, 6] -= factor * n[i, 6]
    for i in range(6):
        for column in range(i):
            n[i, 6] -= n[i, column] * n[column, 6]
        n[i, 6] /= n[i, i]
    return n[0, 6], n[1, 6], n[2, 6], n[3, 6], n[4, 6], n[5, 6]


@step
def weakest(information: Information) -> float:
    """The information in the direction that has least."""
    xx, xy, yy = information
    return (xx + yy) / 2 - np.sqrt((xx - yy) ** 2 / 4 + xy * xy)


@step
def _shared_structure(work: Record) -> Information:
    """The structure tensor of what sample and template have in common. Noise adds nothing to it, even along an edge."""
    xx = xy = yy = _ZERO
    for k in range(SIDE, AREA - SIDE):
        known = not np.isnan(work.sample[k + 1] + work.sample[k - 1] + work.sample[k + SIDE] + work.sample[k - SIDE])
        weight = work.weight[k] if known else _ZERO
        gx = work.gx[k] + _HALF * (work.error[k + 1] - work.error[k - 1])
        gy = work.gy[k] + _HALF * (work.error[k + SIDE] - work.error[k - SIDE])
        xx += weight * gx * work.gx[k]
        xy += weight * _HALF * (gx * work.gy[k] + gy * work.gx[k])
        yy += weight * gy * work.gy[k]
    least = weakest((np.float64(xx), np.float64(xy), np.float64(yy)))
    return np.float64(xx - min(least, 0.0)), np.float64(xy), np.float64(yy - min(least, 0.0))


@step
def align(
    levels: Levels, templates: Record, which: Index, level: Index, pose: Pose, work: Record
) -> tuple[Pose, float, Information]:
    """Gauss-Newton from a pose to the nearest match of one template: the pose, its correlation and its information."""
    basis = templates.basis[which]
    spacing = SPACING_PX[level]
    _load(templates.patches[which, level], work)
    x, y, a, b, c, d = pose
    correlation = noise = p = q = r = s = cover = 0.0
    for attempt in range(_MOST_STEPS):
        sample_patch(levels, level, (x, y, a, b, c, d), basis, work)
        correlation, noise, cover = _compare(work)
        if correlation < _HOPELESS_PER_STEP * attempt or cover == 0:
            return pose, 0.0, NO_INFORMATION
        _normal_equations(work)
        du, dv, uu, vu, uv, vv = _solve(work, noise)
        # (p, q, r, s) takes the template's samples to the image; the step is undone through it, then the basis.
        p, q, r, s = product(a, b, c, d, basis)
        x, y = x - spacing * (p * du + q * dv), y - spacing * (r * du + s * dv)
        p, q, r, s = p - p * uu - q * vu, q - p * uv - q * vv, r - r * uu - s * vu, s - r * uv - s * vv
        inverse = 1 / (basis[0] * basis[3] - basis[1] * basis[2])
        a, b = inverse * (p * basis[3] - q * basis[2]), inverse * (q * basis[0] - p * basis[1])
        c, d = inverse * (r * basis[3] - s * basis[2]), inverse * (s * basis[0] - r * basis[1])
        if du * du + dv * dv < (_STRONG_SETTLED_SAMPLES if correlation > STRONG else _SETTLED_SAMPLES) ** 2:
            break
    uu, uv, vv = _shared_structure(work)
    gain = _INDEPENDENT_SHARE / (noise * (spacing * (p * s - q * r)) ** 2)
    xx = gain * (s * s * uu - 2 * s * r * uv + r * r * vv)
    xy = gain * (-s * q * uu + (s * p + r * q) * uv - r * p * vv)
    yy = gain * (q * q * uu - 2 * q * p * uv + p * p * vv)
    correlation -= 0.3 * max(0.0, _FULL_COVER - cover)  # a scrap of a patch matches too easily
    return (x, y, a, b, c, d), correlation, widened((xx, xy, yy), _LEAST_VARIANCE_PX2[level])


@step
def widened(information: Information, variance: float) -> Information:
    """The information that is left once a variance is added in every direction."""
    xx, xy, yy = information
    determinant = xx * yy - xy * xy
    scale = 1 / (1 + variance * (xx + yy) + variance * variance * determinant)
    return scale * (xx + variance * determinant), scale * xy, scale * (yy + variance * determinant)
