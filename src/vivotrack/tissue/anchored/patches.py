"""Measure each node by its own patch: sample the picture there, and align it with the looks that it remembers."""

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel, step
from vivotrack.tissue.anchored.contrast import MASKED
from vivotrack.tissue.anchored.nodes import (
    ANCHOR,
    AREA,
    BANK_SIZE,
    BROAD,
    COARSE,
    FAIR,
    FINE,
    GIVEN,
    GOOD,
    LATEST,
    LEVELS,
    LIKELY,
    OLDER,
    RECENT,
    REST_FRAMES,
    SIDE,
    SPACING_PX,
    STRONG,
    SUPPORT_SLOTS,
    Index,
    Record,
    U,
    V,
)

Pose = tuple[float, float, float, float, float, float]
Levels = tuple[Array, Array, Array]
Information = tuple[float, float, float]

# Alignment.
_MOST_STEPS = 4
_SETTLED_SAMPLES = 0.12
_STRONG_SETTLED_SAMPLES = 0.3  # a step from a strong match lands true
_HOPELESS_PER_STEP = 0.15  # it is given up while the likeness stays under this times the steps taken
_SHAPE_DAMPING = 12000.0  # a patch says little of its shape in one frame
_OUTLIER_SD = 1.5
_LEAST_COVER, _FULL_COVER = 0.3, 0.7  # shares of a patch that are free of glints and inside the picture
_INDEPENDENT_SHARE = 0.12  # of the samples, as their errors are correlated
_LEAST_VARIANCE_PX2 = (0.01, 0.1, 0.5)  # on each level, as no tissue deforms quite affinely

# The likeness that a match needs.
_WEAK = 0.35
_ANCHOR_LEAST = 0.5
_VAGUE_PX2 = 50.0
_CHANGE_PX2 = 1.5  # tissue that has changed biases its anchor by this, for each unit of likeness lost
_COARSE_HANDICAP = 0.1  # smooth patches correlate more easily
_BROAD_HANDICAP = 0.15
_BARE_INFORMATION = 0.5  # per square pixel; with less in some direction, the detail leaves the place open
_ANCHOR_CREDIT = 0.3
_SECOND_TRY_CREDIT = 0.03  # for agreeing with the neighbours
_AGREEMENT_PX = 1.75
_RETRY_FRAMES = 3  # between tries for a support that stays hidden

_LEAST_STRETCH, _MOST_STRETCH = 0.6, 1.7
_MARGIN_PX = 4

_NO_INFORMATION = (0.0, 0.0, 0.0)
_INNER = np.maximum(abs(U), abs(V)) < SIDE / 2 - 1  # the rim only serves the gradients
_WINDOW = (_INNER * np.exp(-(U**2 + V**2) / (2 * 6.0**2))).astype(np.float32)
_WINDOW_SUM = float(_WINDOW.sum())
_ZERO, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)

_WORK = np.dtype(
    [(name, "f4", AREA) for name in ("across", "down", "sample", "look", "gx", "gy", "usable", "weight", "error")]
    + [("index", "u4", AREA), ("normal", "f8", (6, 7)), ("shunned", "u4")],
    align=True,
)


def workspace() -> Array:
    """Scratch memory for the kernels. Fields of one record cannot overlap, which lets their loops vectorise."""
    return np.zeros(1, _WORK)


@step
def _read(pose: Array) -> Pose:
    x, y, a, b, c, d = pose[0], pose[1], pose[2], pose[3], pose[4], pose[5]
    return np.float64(x), np.float64(y), np.float64(a), np.float64(b), np.float64(c), np.float64(d)


@step
def _is_outside(pose: Array, levels: Levels) -> bool:
    height, width = levels[FINE].shape
    return not (-_MARGIN_PX < pose[0] < width + _MARGIN_PX and -_MARGIN_PX < pose[1] < height + _MARGIN_PX)


@step
def _product(a: float, b: float, c: float, d: float, basis: Array) -> tuple[float, float, float, float]:
    """A shape times a basis, both as 2x2 matrices."""
    return (
        a * basis[0] + b * basis[2],
        a * basis[1] + b * basis[3],
        c * basis[0] + d * basis[2],
        c * basis[1] + d * basis[3],
    )


@step
def _sample(levels: Levels, level: Index, pose: Pose, basis: Array, work: Record) -> None:
    """Fill `work.sample` with the patch at a pose: NaN on glints, outside the picture, and on `work.shunned`."""
    quads = levels[level]
    scale = 1 / (1 << level)
    spacing = scale * SPACING_PX[level]
    x, y = np.float32(pose[0] * scale + 1), np.float32(pose[1] * scale + 1)
    p, q, r, s = _product(pose[2], pose[3], pose[4], pose[5], basis)
    a, b, c, d = np.float32(spacing * p), np.float32(spacing * q), np.float32(spacing * r), np.float32(spacing * s)
    (height, width), flat, shunned = quads.shape, quads.flat, work.shunned
    right, bottom = np.float32(width - 1), np.float32(height - 1)
    for k in range(AREA):
        px, py = x + a * U[k] + b * V[k], y + c * U[k] + d * V[k]
        px, py = px if px > _ZERO else _ZERO, py if py > _ZERO else _ZERO
        px, py = px if px < right else right, py if py < bottom else bottom
        column, row = np.floor(px), np.floor(py)
        work.across[k], work.down[k] = px - column, py - row
        work.index[k] = np.int32(row * np.float32(width) + column)
    for k in range(AREA):  # in a loop of its own, so that those before and after it vectorise
        work.index[k] = flat[work.index[k]]
    for k in range(AREA):
        quad = work.index[k]
        top_left, top_right = np.float32(np.int32(quad & 255)), np.float32(np.int32(quad >> 8 & 255))
        low_left, low_right = np.float32(np.int32(quad >> 16 & 255)), np.float32(np.int32(quad >> 24))
        top = top_left + work.across[k] * (top_right - top_left)
        low = low_left + work.across[k] * (low_right - low_left)
        value = top + work.down[k] * (low - top) - np.float32(128)
        work.sample[k] = value if (quad != 0) & (quad & shunned == 0) else np.float32(np.nan)


@step
def _load(patch: Array, work: Record) -> None:
    """Take a stored patch into the workspace, with its gradients and the weight of each sample."""
    for k in range(AREA):
        work.look[k] = patch[k]
    for k in range(SIDE, AREA - SIDE):
        gx, gy = _HALF * (work.look[k + 1] - work.look[k - 1]), _HALF * (work.look[k + SIDE] - work.look[k - SIDE])
        known = not np.isnan(gx + gy + work.look[k])
        work.gx[k], work.gy[k] = gx if known else _ZERO, gy if known else _ZERO
        work.usable[k] = _WINDOW[k] if known else _ZERO
    for k in range(AREA):
        work.look[k] = _ZERO if np.isnan(work.look[k]) else work.look[k]


@step
def _compare(work: Record) -> tuple[float, float, float]:
    """The likeness of sample and look, the variance of their difference, and the share of the patch that was usable.

    Leaves each sample's error, free of gain and bias, and its Cauchy weight.
    """
    total = looks = samples = look_squares = sample_squares = products = _ZERO
    for k in range(AREA):
        missing = np.isnan(work.sample[k])
        weight, sample = _ZERO if missing else work.usable[k], _ZERO if missing else work.sample[k]
        work.weight[k], work.error[k] = weight, sample
        total += weight
        looks += weight * work.look[k]
        samples += weight * sample
        look_squares += weight * work.look[k] * work.look[k]
        sample_squares += weight * sample * sample
        products += weight * sample * work.look[k]
    if total < _LEAST_COVER * _WINDOW_SUM:
        return 0.0, 1.0, 0.0
    look_mean, sample_mean = looks / total, samples / total
    look_variance = look_squares / total - look_mean * look_mean + _HALF
    sample_variance = sample_squares / total - sample_mean * sample_mean + _HALF
    likeness = (products / total - look_mean * sample_mean) / np.sqrt(look_variance * sample_variance)
    gain = np.sqrt(look_variance / sample_variance)
    noise = look_variance * (2.02 - 2 * likeness)
    tolerance = np.float32(1 / (_OUTLIER_SD**2 * noise))
    for k in range(AREA):
        error = gain * (work.error[k] - sample_mean) - (work.look[k] - look_mean)
        work.error[k] = error
        work.weight[k] /= _ONE + tolerance * error * error
    return np.float64(likeness), noise, np.float64(total / _WINDOW_SUM)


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
def _shared_structure(work: Record) -> Information:
    """The structure tensor of what sample and look have in common. Noise adds nothing to it, even along an edge."""
    xx = xy = yy = _ZERO
    for k in range(SIDE, AREA - SIDE):
        known = not np.isnan(work.sample[k + 1] + work.sample[k - 1] + work.sample[k + SIDE] + work.sample[k - SIDE])
        weight = work.weight[k] if known else _ZERO
        gx = work.gx[k] + _HALF * (work.error[k + 1] - work.error[k - 1])
        gy = work.gy[k] + _HALF * (work.error[k + SIDE] - work.error[k - SIDE])
        xx += weight * gx * work.gx[k]
        xy += weight * _HALF * (gx * work.gy[k] + gy * work.gx[k])
        yy += weight * gy * work.gy[k]
    least = (xx + yy) / 2 - np.sqrt((xx - yy) ** 2 / 4 + xy * xy)
    return np.float64(xx - min(least, 0.0)), np.float64(xy), np.float64(yy - min(least, 0.0))


@step
def _align(
    levels: Levels, looks: Record, which: Index, level: Index, pose: Pose, work: Record
) -> tuple[Pose, float, Information]:
    """Gauss-Newton from a pose to the nearest match of one look: the pose, its likeness and its information."""
    basis = looks.basis[which]
    spacing = SPACING_PX[level]
    _load(looks.patches[which, level], work)
    x, y, a, b, c, d = pose
    likeness = noise = p = q = r = s = cover = 0.0
    for attempt in range(_MOST_STEPS):
        _sample(levels, level, (x, y, a, b, c, d), basis, work)
        likeness, noise, cover = _compare(work)
        if likeness < _HOPELESS_PER_STEP * attempt or cover == 0:
            return pose, 0.0, _NO_INFORMATION
        _normal_equations(work)
        du, dv, uu, vu, uv, vv = _solve(work, noise)
        # (p, q, r, s) takes the look's samples to the image; the step is undone through it, then the basis.
        p, q, r, s = _product(a, b, c, d, basis)
        x, y = x - spacing * (p * du + q * dv), y - spacing * (r * du + s * dv)
        p, q, r, s = p - p * uu - q * vu, q - p * uv - q * vv, r - r * uu - s * vu, s - r * uv - s * vv
        inverse = 1 / (basis[0] * basis[3] - basis[1] * basis[2])
        a, b = inverse * (p * basis[3] - q * basis[2]), inverse * (q * basis[0] - p * basis[1])
        c, d = inverse * (r * basis[3] - s * basis[2]), inverse * (s * basis[0] - r * basis[1])
        if du * du + dv * dv < (_STRONG_SETTLED_SAMPLES if likeness > STRONG else _SETTLED_SAMPLES) ** 2:
            break
    uu, uv, vv = _shared_structure(work)
    gain = _INDEPENDENT_SHARE / (noise * (spacing * (p * s - q * r)) ** 2)
    xx = gain * (s * s * uu - 2 * s * r * uv + r * r * vv)
    xy = gain * (-s * q * uu + (s * p + r * q) * uv - r * p * vv)
    yy = gain * (q * q * uu - 2 * q * p * uv + p * p * vv)
    likeness -= 0.3 * max(0.0, _FULL_COVER - cover)  # a scrap of a patch matches too easily
    return (x, y, a, b, c, d), likeness, _widened((xx, xy, yy), _LEAST_VARIANCE_PX2[level])


@step
def _widened(information: Information, variance: float) -> Information:
    """The information that is left once a variance is added in every direction."""
    xx, xy, yy = information
    determinant = xx * yy - xy * xy
    scale = 1 / (1 + variance * (xx + yy) + variance * variance * determinant)
    return scale * (xx + variance * determinant), scale * xy, scale * (yy + variance * determinant)


@step
def _combined(first: Pose, f: Information, second: Pose, s: Information) -> tuple[Pose, Information]:
    """Two measurements as one, each weighted by its information."""
    dx, dy = second[0] - first[0], second[1] - first[1]
    xx, xy, yy = f[0] + s[0] + 1e-6, f[1] + s[1], f[2] + s[2] + 1e-6
    px, py = s[0] * dx + s[1] * dy, s[1] * dx + s[2] * dy
    determinant = xx * yy - xy * xy
    x, y = first[0] + (yy * px - xy * py) / determinant, first[1] + (xx * py - xy * px) / determinant
    t = (s[0] + s[2]) / (xx + yy)
    a, b = first[2] + t * (second[2] - first[2]), first[3] + t * (second[3] - first[3])
    c, d = first[4] + t * (second[4] - first[4]), first[5] + t * (second[5] - first[5])
    return (x, y, a, b, c, d), (xx, xy, yy)


@step
def _apart(first: Pose, second: Pose) -> float:
    return np.sqrt((first[0] - second[0]) ** 2 + (first[1] - second[1]) ** 2)


@step
def _match_detail(
    levels: Levels, looks: Record, which: Index, start: Pose, least: float, work: Record
) -> tuple[Pose, float, Information]:
    """Align one look on the two finer levels. The coarse one reaches further, and holds where tissue is blurred."""
    coarse, coarse_likeness, coarse_information = _align(levels, looks, which, COARSE, start, work)
    fine, likeness, information = _align(levels, looks, which, FINE, coarse if coarse_likeness > FAIR else start, work)
    if likeness < FAIR < coarse_likeness and _apart(coarse, start) > 1:
        other = _align(levels, looks, which, FINE, start, work)
        if other[1] > likeness:
            fine, likeness, information = other
    information = information if likeness > least else _NO_INFORMATION
    if coarse_likeness < least + _COARSE_HANDICAP or (likeness > FAIR and _apart(fine, coarse) > _AGREEMENT_PX):
        return fine, likeness, information
    pose, information = _combined(fine, information, coarse, coarse_information)
    return pose, max(likeness, coarse_likeness - _COARSE_HANDICAP), information


@step
def _weakest(information: Information) -> float:
    """The information in the direction that has least."""
    xx, xy, yy = information
    return (xx + yy) / 2 - np.sqrt((xx - yy) ** 2 / 4 + xy * xy)


@step
def _match_look(
    levels: Levels, looks: Record, which: Index, start: Pose, least: float, work: Record
) -> tuple[Pose, float, Information]:
    """Align one look. Where its detail leaves the place open, as on a bare wall, the broad shading is heard too."""
    pose, likeness, information = _match_detail(levels, looks, which, start, least, work)
    if _weakest(information) >= _BARE_INFORMATION:
        return pose, likeness, information
    broad, broad_likeness, broad_information = _align(levels, looks, which, BROAD, start, work)
    broad_likeness -= _BROAD_HANDICAP
    if broad_likeness < least or (likeness > FAIR and _apart(pose, broad) > 2 * _AGREEMENT_PX):
        return pose, likeness, information
    pose, information = _combined(pose, information, broad, broad_information)
    return pose, max(likeness, broad_likeness), information


@step
def _match(levels: Levels, node: Record, looks: Record, work: Record) -> tuple[Pose, float, float, Information]:
    """A node's pose by both its looks, with the best likeness, the anchor's likeness and the information."""
    start = _read(node.start)
    if node.anchor_likeness > STRONG:
        pose, likeness, information = _align(levels, looks, ANCHOR, FINE, start, work)
        if likeness > STRONG:
            return pose, likeness, likeness, information
    # The less is known of where a hidden node is, the more likely a fair match is to be chance.
    vagueness = node.expected_variance / (node.expected_variance + _VAGUE_PX2)
    least = _WEAK if node.visible else FAIR + vagueness * (STRONG - FAIR)
    pose, likeness, information = _match_look(levels, looks, RECENT, start, least, work)
    information = _widened(information, np.float64(node.drift))
    anchored, anchor_likeness, anchor_information = _match_look(
        levels, looks, ANCHOR, pose if likeness > FAIR else start, max(least, _ANCHOR_LEAST), work
    )
    anchor_information = _widened(anchor_information, _CHANGE_PX2 * max(0.0, likeness - anchor_likeness))
    if anchor_likeness > likeness or _apart(pose, anchored) < _AGREEMENT_PX or anchor_likeness > GOOD:
        pose, information = _combined(pose, information, anchored, anchor_information)
    else:
        anchor_likeness = 0.0
    if node.banked and anchor_likeness < GOOD and (likeness < GOOD or node.age % REST_FRAMES == 0):
        slot = node.older % min(node.banked, BANK_SIZE)
        older, older_likeness, older_information = _match_detail(
            levels, looks, OLDER + slot, pose if likeness > FAIR else start, max(least, GOOD), work
        )
        node.older_likeness = older_likeness
        if older_likeness > max(least, GOOD):
            older_information = _widened(older_information, np.float64(looks.drift[slot]))
            pose, information = _combined(pose, information, older, older_information)
            likeness = max(likeness, older_likeness)
        else:
            node.older += 1
    return pose, max(likeness, anchor_likeness), anchor_likeness, information


@step
def _heeds_mask(levels: Levels, instruments: Array, node: Record, looks: Record, work: Record) -> bool:
    """Whether the mask is to be believed here. It is not where it lies on tissue that looks just as it did."""
    if node.on_instrument:
        return False
    column = min(max(int(node.start[0] + 0.5), 0), instruments.shape[1] - 1)
    level = instruments[min(max(int(node.start[1] + 0.5), 0), instruments.shape[0] - 1), column]
    if not LIKELY <= level < GIVEN:
        return True
    work.shunned, start = 0, _read(node.start)
    pose, likeness, _ = _align(levels, looks, RECENT, FINE, start, work)
    return likeness < (FAIR if node.unmasked else GOOD) or _apart(pose, start) > _AGREEMENT_PX


@kernel
def match(levels: Levels, instruments: Array, nodes: Array, looks: Array, works: Array) -> None:
    """Align each doubtful node from its `start`, and keep the result unless it has a better match in this frame."""
    work = works[0]
    for i in range(len(nodes)):
        node = nodes[i]
        if not node.doubtful:
            continue
        node.doubtful = False
        is_waiting = i < SUPPORT_SLOTS and node.frames_hidden >= _RETRY_FRAMES and node.age % _RETRY_FRAMES > 0
        if is_waiting or _is_outside(node.start, levels):
            continue
        node.unmasked = not _heeds_mask(levels, instruments, node, looks[i], work)
        work.shunned = 0 if node.unmasked else MASKED
        pose, likeness, anchor_likeness, information = _match(levels, node, looks[i], work)
        gain = likeness - node.likeness + _ANCHOR_CREDIT * (anchor_likeness - node.anchor_likeness)
        if node.likeness == 0 or gain + _SECOND_TRY_CREDIT > 0:
            for k in range(6):
                node.matched[k] = pose[k]
            node.information[0], node.information[1], node.information[2] = information
            node.likeness = likeness if information[0] + information[2] > 1e-3 else 0
            node.anchor_likeness = anchor_likeness


@step
def _is_distorted(pose: Pose, basis: Array) -> bool:
    """Whether a look is now sampled at a size or shape far from the one that it was taken at."""
    p, q, r, s = _product(pose[2], pose[3], pose[4], pose[5], basis)
    size, stretch = np.sqrt((p + s) ** 2 + (q - r) ** 2) / 2, np.sqrt((p - s) ** 2 + (q + r) ** 2) / 2
    return size + stretch > _MOST_STRETCH or size - stretch < _LEAST_STRETCH


@kernel
def take_latest(levels: Levels, nodes: Array, looks: Array, works: Array) -> None:
    """Sample each node's patch at its pose. A recent look that has grown distorted starts afresh from it."""
    work = works[0]
    for i in range(len(nodes)):
        node, look, pose = nodes[i], looks[i], _read(nodes[i].pose)
        if not node.alive or node.resting or _is_outside(node.pose, levels):
            continue
        basis, work.shunned = look.basis[RECENT], 0 if node.unmasked else MASKED
        afresh = node.visible and node.likeness > FAIR and _is_distorted(pose, basis)
        if afresh:
            _, _, a, b, c, d = pose
            inverse = 1 / (a * d - b * c)
            basis[0], basis[1], basis[2], basis[3] = d * inverse, -b * inverse, -c * inverse, a * inverse
        # Broad shading changes slowly, so it is seldom worth taking.
        node.levels_taken = LEVELS if afresh or node.age % REST_FRAMES == 0 or node.frames_seen == 0 else BROAD
        for level in range(node.levels_taken):
            _sample(levels, level, pose, basis, work)
            for which in range(RECENT if afresh else LATEST, LATEST + 1):
                for k in range(AREA):
                    look.patches[which, level, k] = work.sample[k]
