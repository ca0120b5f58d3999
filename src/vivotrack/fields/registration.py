"""Follow the breathing and drift of a microscope's field by aligning each picture to a reference of the tissue."""

from collections.abc import Sequence
from functools import partial
from itertools import starmap

import cv2
import numpy as np

from vivotrack.core.affine import mapped
from vivotrack.core.arrays import Array
from vivotrack.core.clock import Clock
from vivotrack.core.jit import kernel, step
from vivotrack.core.planes import sorted_by_pixel

LEAST_MATCH = 0.5  # correlation with the reference, below which an alignment is not believed
_LANDMARKS = 2500
_LEAST_LANDMARKS = 60
_BORDER_PX = 3
_BOX = np.full(7, 1 / 7, np.float32)
_FAINTEST_SLOPE = 0.01  # of the picture's steepest; below it there is nothing but rounding error to hold on to
_RENEW_S, _RENEW_FROM = 10.0, 15  # the reference is rebuilt so often, from so many pictures
_TILES, _LEAST_TILES = 4, 4  # along each side; landmarks that lie in fewer may be on one thing that moves
_LEAST_TILE_MATCH, _CHANCE_SPREADS = 0.3, 2.0  # landmarks on noise fit one picture by chance, but no tile of most
_ITERATIONS, _SETTLED_PX = 12, 0.01
_OUTLIER_SCALE = 2.0  # in typical residuals
_STRAIN_STIFFNESS = 0.002  # holds strain and turn at zero where the landmarks say little of them

_X, _Y, _VALUE, _WEIGHT, _SLOPES = range(5)  # the rows of the landmarks; six slopes, one for each unknown, come last


def band_pass(picture: Array) -> Array:
    """Keep the detail that can be aligned, without pixel noise or uneven light."""
    smooth = cv2.GaussianBlur(picture, (5, 5), 0.9)
    return np.asarray(smooth - cv2.sepFilter2D(smooth, -1, _BOX, _BOX))


class Registration:
    """Aligns band-passed pictures to the tissue, and never to the cells.

    The landmarks are steep pixels that hold still in time and lie clear of the cells. A field with none, such as a
    clean flow chamber, cannot be followed. A pose is the 2x3 affine map from the reference's pixels to a picture's.

    Parameters
    ----------
    samples
        Pictures from a few seconds of the video. The first sets the coordinates.
    on_cells
        Where cells lie in the first sample.
    """

    def __init__(self, samples: Sequence[Array], on_cells: Array, clock: Clock) -> None:
        self._renew_every = clock.frames(_RENEW_S / _RENEW_FROM)
        self._on_cells = on_cells
        self._pose = np.eye(2, 3)
        self._recent: list[Array] = []
        self._followed = 0
        self._set_reference(samples[0], np.ones_like(samples[0]))
        found = [(sample, *self._search(sample)) for sample in samples[1:]]
        matched = [(sample, pose) for sample, pose, match in found if match > LEAST_MATCH]
        self.has_landmarks = 2 * len(matched) >= len(found) > 0 and self._tiles_that_match(matched) >= _LEAST_TILES
        if self.has_landmarks:
            self._rebuild([samples[0], *starmap(self._laid_on_reference, matched)])

    def follow(self, picture: Array) -> Array | None:
        """The pose of the video's next picture, or None if it does not match."""
        pose, match = _refined(picture, self._landmarks, self._pose)
        if match < 0.9 * self._usual_match:
            pose, match = max((pose, match), self._search(picture), key=lambda found: found[1])
        if not match > LEAST_MATCH:
            return None
        self._pose = pose
        self._followed += 1
        if self._followed % self._renew_every == 0:  # focus and tissue change over minutes
            self._recent.append(self._laid_on_reference(picture, pose))
            if len(self._recent) == _RENEW_FROM:
                self._rebuild(self._recent)
                self._recent = []
        return pose

    def _tiles_that_match(self, posed: list[tuple[Array, Array]]) -> int:
        """In how many parts of the field the pictures, at their poses, mostly show what the reference does."""
        places, expected = self._landmarks[[_X, _Y]].T, self._landmarks[_VALUE]
        tiles = (_TILES * places // self._reference.shape[::-1]).astype(int) @ (1, _TILES)
        total = partial(np.bincount, tiles)
        matches = []
        for picture, pose in posed:
            seen = cv2.remap(picture, mapped(pose, places)[None].astype(np.float32), None, cv2.INTER_LINEAR)[0]
            matches.append(total(seen * expected) / np.sqrt(total(seen * seen) * total(expected * expected) + 1e-60))
        least = np.maximum(_LEAST_TILE_MATCH, _CHANCE_SPREADS / np.sqrt(total().clip(1)))
        return int(np.count_nonzero(np.median(matches, axis=0) > least))

    def _laid_on_reference(self, picture: Array, pose: Array) -> Array:
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        laid = self._reference.copy()  # shows through where the picture has moved out of view
        return cv2.warpAffine(picture, pose, laid.shape[::-1], laid, flags, cv2.BORDER_TRANSPARENT)

    def _rebuild(self, aligned: list[Array]) -> None:
        reference = sorted_by_pixel(aligned)[len(aligned) // 2].copy()
        unrest = cv2.blur(np.asarray(sum(cv2.absdiff(picture, reference) for picture in aligned)), (5, 5)) / len(
            aligned
        )
        self._set_reference(reference, (unrest + np.median(unrest) + 1e-6 * np.abs(reference).max()) ** -2)
        matches = [_refined(picture, self._landmarks, np.eye(2, 3))[1] for picture in aligned[-3:]]
        self._usual_match = min(matches)

    def _set_reference(self, reference: Array, calm: Array) -> None:
        slope_y, slope_x = np.gradient(reference)
        slope = np.hypot(slope_x, slope_y)
        usable = np.zeros(reference.shape, bool)
        inner = np.s_[_BORDER_PX:-_BORDER_PX, _BORDER_PX:-_BORDER_PX]
        usable[inner] = (~self._on_cells & (slope > _FAINTEST_SLOPE * slope.max()))[inner]
        # Spread the landmarks out, and cap their say, so that burnt-in text cannot outvote the tissue.
        worth = slope * np.sqrt(calm)
        y, x = np.nonzero(usable)
        best = np.sort(np.argsort(-(worth / np.sqrt(np.maximum(cv2.blur(worth, (21, 21)), 1e-20)))[y, x])[:_LANDMARKS])
        y, x = y[best], x[best]
        cap = 2 * np.median(worth[y, x]) if len(x) else 1
        weight = calm[y, x] * np.minimum(1, cap / worth[y, x]) ** 2
        dx, dy, (v, u) = slope_x[y, x], slope_y[y, x], 2 * np.array([y, x]) / np.array(reference.shape)[:, None] - 1
        rows = [x, y, reference[y, x], weight / weight.max(initial=1e-30), dx, dy, dx * u, dx * v, dy * u, dy * v]
        self._landmarks = np.array(rows, np.float32)
        self._reference = reference
        self._spectrum = np.conj(np.fft.rfft2(_flattened(reference) * ~self._on_cells))

    def _search(self, picture: Array) -> tuple[Array, float]:
        """Align from the best of all shifts, however large."""
        cross = np.fft.rfft2(_flattened(picture)) * self._spectrum
        surface = np.fft.irfft2(cross / np.sqrt(np.abs(cross) + 1e-20), picture.shape)
        size = np.array(picture.shape[::-1])
        shift = (np.array(np.unravel_index(surface.argmax(), surface.shape)[::-1]) + size // 2) % size - size // 2
        linear = self._pose[:, :2]
        return _refined(picture, self._landmarks, np.column_stack([linear, shift + size / 2 - linear @ (size / 2)]))


def _flattened(picture: Array) -> Array:
    """With strong features clipped, so that a shift is chosen by area and not by contrast."""
    limit = 2 * cv2.norm(picture, cv2.NORM_L1) / picture.size
    return np.clip(picture, -limit, limit)


def _refined(picture: Array, landmarks: Array, start: Array) -> tuple[Array, float]:
    pose = start.copy()
    return pose, _align(picture, landmarks, pose, np.empty((2, landmarks.shape[1]), np.float32), np.empty((6, 7)))


@kernel
def _align(picture: Array, landmarks: Array, pose: Array, scratch: Array, system: Array) -> float:
    """Improve the pose in place by robust Gauss-Newton steps. Returns the correlation with the reference."""
    half_width, half_height = picture.shape[1] / 2, picture.shape[0] / 2
    seen, weights, match = scratch[0], scratch[1], 0.0
    for _ in range(_ITERATIONS):
        if _sample(picture, landmarks, pose, seen, weights) < _LEAST_LANDMARKS:
            return 0.0
        _match_contrast(landmarks[_VALUE], seen, weights)
        _weigh_robustly(landmarks[_VALUE], seen, weights)
        match = _gather(landmarks, seen, weights, system)
        _hold_strain(pose, half_width, half_height, system)
        if not _solve(system):
            return 0.0
        for axis in range(2):
            shift, across, down = system[axis, 6], system[2 + 2 * axis, 6], system[3 + 2 * axis, 6]
            pose[axis, 0] += across / half_width
            pose[axis, 1] += down / half_height
            pose[axis, 2] += shift - across - down
        if abs(system[0, 6]) + abs(system[1, 6]) < _SETTLED_PX:
            break
    return match


@step
def _sample(picture: Array, landmarks: Array, pose: Array, seen: Array, weights: Array) -> int:
    """The picture's value at each landmark; out of view, it has no weight. Returns how many are in view."""
    count = 0
    for i in range(len(seen)):
        x = pose[0, 0] * landmarks[_X, i] + pose[0, 1] * landmarks[_Y, i] + pose[0, 2]
        y = pose[1, 0] * landmarks[_X, i] + pose[1, 1] * landmarks[_Y, i] + pose[1, 2]
        seen[i], weights[i] = landmarks[_VALUE, i], 0
        if 1 <= x < picture.shape[1] - 2 and 1 <= y < picture.shape[0] - 2:
            left, top = np.uint32(x), np.uint32(y)
            right, bottom = left + np.uint32(1), top + np.uint32(1)
            upper = picture[top, left] + (x - left) * (picture[top, right] - picture[top, left])
            lower = picture[bottom, left] + (x - left) * (picture[bottom, right] - picture[bottom, left])
            seen[i], weights[i] = upper + (y - top) * (lower - upper), landmarks[_WEIGHT, i]
            count += 1
    return count


@step
def _match_contrast(expected: Array, seen: Array, weights: Array) -> None:
    """Scale what is seen to the reference's contrast, judged by square roots, which passing cells barely move."""
    wanted = found = np.float32(1e-20)
    for i in range(len(seen)):
        wanted += np.sqrt(abs(expected[i])) * np.float32(weights[i] > 0)
        found += np.sqrt(abs(seen[i])) * np.float32(weights[i] > 0)
    for i in range(len(seen)):
        seen[i] *= (wanted / found) ** 2


@step
def _weigh_robustly(expected: Array, seen: Array, weights: Array) -> None:
    """Cauchy weights, which take the say from landmarks that a cell has covered."""
    roots, count = np.float32(1e-10), np.float32(0)
    for i in range(len(seen)):
        roots += np.sqrt(abs(seen[i] - expected[i]) * np.sqrt(weights[i]))
        count += np.float32(weights[i] > 0)
    outlier = np.float32(_OUTLIER_SCALE * (roots / count) ** 2 + 1e-12)
    for i in range(len(seen)):
        weights[i] /= np.float32(1) + weights[i] * ((seen[i] - expected[i]) / outlier) ** 2


@step
def _gather(landmarks: Array, seen: Array, weights: Array, system: Array) -> float:
    """Fill the normal equations. Returns the correlation under the same weights."""
    expected = landmarks[_VALUE]
    for row in range(6):
        slopes = landmarks[_SLOPES + row]
        for column in range(row + 1):
            system[row, column] = system[column, row] = _product(weights, slopes, landmarks[_SLOPES + column])
        system[row, 6] = _product(weights, slopes, expected) - _product(weights, slopes, seen)
    norms = _product(weights, expected, expected) * _product(weights, seen, seen)
    return _product(weights, expected, seen) / np.sqrt(norms + 1e-60)


@step
def _product(weights: Array, one: Array, other: Array) -> float:
    total = np.float32(0)
    for i in range(len(weights)):
        total += weights[i] * one[i] * other[i]
    return np.float64(total)


@step
def _hold_strain(pose: Array, half_width: float, half_height: float, system: Array) -> None:
    stiffness = _STRAIN_STIFFNESS * (system[0, 0] + system[1, 1])
    strain_px = (
        (pose[0, 0] - 1) * half_width,
        pose[0, 1] * half_height,
        pose[1, 0] * half_width,
        (pose[1, 1] - 1) * half_height,
    )
    for i in range(4):
        system[2 + i, 2 + i] += stiffness
        system[2 + i, 6] -= stiffness * strain_px[i]
    for axis in range(2):  # a field of parallel lines says nothing of a shift along them
        system[axis, axis] += stiffness


@step
def _solve(system: Array) -> bool:
    """Gauss-Jordan elimination, which leaves the solution in the last column."""
    for pivot in range(6):
        if not system[pivot, pivot] > 0:
            return False
        for row in range(6):
            if row != pivot:
                factor = system[row, pivot] / system[pivot, pivot]
                for column in range(7):
                    system[row, column] -= factor * system[pivot, column]
    for row in range(6):
        system[row, 6] /= system[row, row]
    return True
