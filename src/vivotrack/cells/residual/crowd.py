"""The cells in view: their births, their motion from frame to frame, and their ends."""

from collections.abc import Sequence

import cv2
import numpy as np

from vivotrack.cells.residual import fitting
from vivotrack.cells.residual.background import Background
from vivotrack.cells.residual.cellness import CELLNESS, PATCH_REACH_PX, apart, find_cells, judge
from vivotrack.cells.residual.log import Log, Piece
from vivotrack.cells.residual.looks import HEIGHT, WIDTH, basis, window
from vivotrack.cells.residual.strip import MARGIN_PX, Strip
from vivotrack.cells.residual.whitening import RADIUS_PX
from vivotrack.core.arrays import Array

_PORTRAIT_SIDE = 2 * PATCH_REACH_PX + 1
_LIFE = np.dtype(
    [
        ("id", "i8"),
        ("clicked", "?"),
        ("age", "i8"),  # frames in which it was seen
        ("studied", "f8"),  # of those, the frames in which all of it was in view
        ("misses", "f8"),  # since it was last seen; those in a neighbour's shadow count for less
        ("doubts", "f8"),  # verdicts in a row that it is no cell
        ("velocity", "f8", 2),  # lately, in pixels per frame
        ("pace", "f8"),  # its usual speed
        ("recentred", "f8", 2),  # how far its template's centre has been moved since birth
        ("sittings", "f8"),  # frames in its portrait
        ("off_pixel", "f8", 2),  # summed over those frames: its place less the portrait's middle
        ("crowding", "f8"),  # likewise, its overlap
        ("fits", "f8"),
    ]
)

_BIRTH_EVERY, _VERDICT_EVERY, _LIFT_EVERY = 2, 10, 150  # frames
_BIRTH_CELLNESS, _LIFT_CELLNESS, _UNSUBTRACTED_CELLNESS, _DOUBT_CELLNESS = 0.6, 0.5, 0.2, 0.15
_BIRTH_POWER = 3.0  # over the noise's
_ELBOW_ROOM_PX = 0.7 * RADIUS_PX
_WALL_DEPTH_PX = 0.1 * RADIUS_PX
_PATIENCE, _CLICKED_PATIENCE = 4, 12
_LEARNING_RATE = 0.12
_RECENTRE_PX = 1.0
_LONGEST_BLINK_FRAMES = 15  # after a longer break, cells are found anew and joined up afterwards
_BIRTH_SHARE = 0.1
_LEAST_FIT = 0.15


class Crowd:
    """Steps all cells through the strip, one frame at a time, and keeps a log of them.

    Parameters
    ----------
    has_flow
        Whether cells keep to lanes along x. Otherwise they may go any way.
    """

    def __init__(self, strip: Strip, background: Background, has_flow: bool) -> None:
        self._log = Log()
        self._strip, self._background, self._has_flow = strip, background, has_flow
        self._cells, self._lives = np.zeros(0, fitting.CELL), np.zeros(0, _LIFE)
        self._looks = np.zeros((0, len(basis())), np.float32)
        self._templates = np.zeros((0, fitting.SIZE), np.float32)
        self._portraits = np.zeros((0, _PORTRAIT_SIDE, _PORTRAIT_SIDE), np.float32)
        self._scratch = np.zeros((4, fitting.SCRATCH), np.float32)
        self._lumen = strip.depth_px(np.moveaxis(np.indices(strip.shape)[::-1], 0, -1)) > 0
        self._steps = self._born = self._frame = 0
        self._noise_power = self._quiet_power = 0.0
        self._common_velocity, self._common_pace = np.zeros(2), None

    def step(
        self, frame: int, elapsed_frames: float, whitened: Array, in_view: Array, clicks: Sequence[Array] = ()
    ) -> list[int]:
        """Take in one view of the strip. Returns the id of the cell under each of the clicks."""
        self._frame = frame
        self._in_view = in_view
        self._residual = (whitened - self._background.pixels) * in_view
        if elapsed_frames > _LONGEST_BLINK_FRAMES:
            self._keep(np.zeros(len(self._cells), bool))
        self._follow(elapsed_frames)
        if self._steps % _LIFT_EVERY == 0:
            self._lift_still_cells()
        if self._steps % _BIRTH_EVERY == 0:
            while self._admit_newcomers() and self._steps == 0:  # subtracting one cell may uncover another
                pass
        clicked = [self._claim(click) for click in clicks]
        self._log.note_frame(frame, self._lives["id"], self._places - self._lives["recentred"], self._cells)
        self._background.learn(self._residual, in_view, self._places)
        self._steps += 1
        if self._steps % _VERDICT_EVERY == 0:
            self._pass_verdicts(self._lives["sittings"] > 0)
            self._keep((self._lives["doubts"] < 2) | self._lives["clicked"])
        return clicked

    def finish(self) -> list[Piece]:
        """End every track, and give all that there have been."""
        self._pass_verdicts(self._lives["sittings"] > 0)
        return list(self._log.pieces())

    @property
    def _places(self) -> Array:
        return np.column_stack([self._cells["x"], self._cells["y"]])

    def _follow(self, elapsed_frames: float) -> None:
        self._expect(elapsed_frames)
        cells, lives, before = self._cells, self._lives, self._places
        canvas = fitting.Canvas(
            self._residual, self._in_view, self._templates, np.empty_like(self._templates), self._scratch
        )
        fitting.explain(canvas, cells, np.argsort(-cells["energy"], kind="stable"), self._noise_power)
        cells["learning_rate"] = np.maximum(_LEARNING_RATE, 1 / (lives["studied"] + 2))
        fitting.learn(canvas, cells, basis(), self._looks, self._portraits)

        seen, places = cells["seen"], self._places
        measured = seen & (lives["misses"] == 0)
        velocity = (places - before) / elapsed_frames
        lives["velocity"] += (measured * np.maximum(0.6, 1 / lives["age"]))[:, None] * (velocity - lives["velocity"])
        lives["pace"] += measured * np.maximum(0.05, 1 / (lives["age"] + 1)) * (np.hypot(*velocity.T) - lives["pace"])
        lives["misses"] = ~seen * (lives["misses"] + np.where(cells["overlap"] > 0.1, 0.25, 1))
        lives["age"] += seen
        lives["studied"] += seen & self._is_whole(places, 1.5 * RADIUS_PX)
        lives["fits"] += seen * cells["fit"]
        lives["sittings"] += seen
        lives["off_pixel"] += seen[:, None] * (places - places.round())
        lives["crowding"] += seen * cells["overlap"]
        self._learn_common_motion()
        column, row = places.round().astype(int).T
        patience = np.where(lives["clicked"], _CLICKED_PATIENCE, np.minimum(_PATIENCE, lives["age"]))
        self._keep((lives["misses"] <= patience) & (self._in_view[row, column] > 0))

    def _expect(self, elapsed_frames: float) -> None:
        """Where each cell should now be, and how sure that is."""
        cells, lives = self._cells, self._lives
        velocity = lives["velocity"] * ((1, 0) if self._has_flow else (0.5, 0.5))
        height, width = self._strip.shape
        low, high = MARGIN_PX, np.array([width, height]) - 1 - MARGIN_PX
        cells["expected_x"], cells["expected_y"] = np.clip(self._places + elapsed_frames * velocity, low, high).T
        speed = np.maximum(lives["pace"], np.hypot(*lives["velocity"].T))
        doubt = np.sqrt(elapsed_frames * (1 + np.ceil(lives["misses"])))
        cells["spread_x"] = doubt * (0.35 + 0.35 * speed) * np.where(lives["age"] < 2, 2.5, 1)
        cells["spread_y"] = doubt * (0.25 + 0.04 * speed) if self._has_flow else cells["spread_x"]

    def _learn_common_motion(self) -> None:
        moving = self._lives[(self._lives["age"] > 2) & self._cells["seen"]]
        if len(moving):
            rate = 1 if self._common_pace is None else 0.05
            self._common_velocity += rate * (moving["velocity"].mean(axis=0) - self._common_velocity)
            self._common_pace = (1 - rate) * (self._common_pace or 0) + rate * moving["pace"].mean()

    def _keep(self, which: Array) -> None:
        if not which.all():
            self._pass_verdicts(~which & (self._lives["sittings"] > 2))
            self._cells, self._lives, self._looks = self._cells[which], self._lives[which], self._looks[which]
            self._templates, self._portraits = self._templates[which], self._portraits[which]

    def _patches(self, image: Array, places: Array) -> Array:
        corners = places.round().astype(int) - PATCH_REACH_PX
        return np.array([image[y : y + _PORTRAIT_SIDE, x : x + _PORTRAIT_SIDE] for x, y in corners])

    def _is_whole(self, places: Array, reach_px: float) -> Array:
        """Which places are in view to this distance along the flow, both ways."""
        column, row = places.round().astype(int).T
        return np.asarray(
            self._in_view[row, column - round(reach_px)] * self._in_view[row, column + round(reach_px)] > 0
        )

    def _has_room(self, places: Array) -> Array:
        """Which places lie in view, in the lumen, and clear of every cell that is seen."""
        height, width = self._strip.shape
        inner = np.clip(places, MARGIN_PX, (width - 1 - MARGIN_PX, height - 1 - MARGIN_PX))
        gaps = np.hypot(*np.moveaxis(places[:, None] - self._places[self._cells["seen"]], -1, 0))
        allowed = (inner == places).all(axis=1) & self._is_whole(inner, 0.5 * RADIUS_PX)
        return np.asarray(
            allowed & (self._strip.depth_px(places) > _WALL_DEPTH_PX) & (gaps > _ELBOW_ROOM_PX).all(axis=1)
        )

    def _lift_still_cells(self) -> None:
        """Cells that do not move lie in the background: take them out of it, and follow them like any other."""
        found = find_cells(self._background.pixels, _LIFT_CELLNESS)
        found = found[self._has_room(found[:, :2])]
        for verdict in found:
            self._lift(verdict)

    def _lift(self, verdict: Array) -> None:
        x, y = verdict[:2]
        under = window(self._background.pixels, x, y)
        template = (basis() @ under.ravel() @ basis()).reshape(HEIGHT, WIDTH)
        under -= template
        now = window(self._residual, x, y)
        now += template * window(self._in_view, x, y)
        if (now * template).sum() > 0.5 * (template * template).sum():
            self._bear(verdict, is_still=True)

    def _admit_newcomers(self) -> bool:
        """Start a track on each cell that is left in the residual. Returns whether there was one."""
        height, width = np.array(self._residual.shape) // 2
        small = cv2.resize(self._residual[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
        small = cv2.blur(small, (1, 2))
        power = cv2.GaussianBlur(small * small, (0, 0), 0.3 * RADIUS_PX)
        usable = self._lumen[: 2 * height : 2, : 2 * width : 2] & (self._in_view[: 2 * height : 2, : 2 * width : 2] > 0)
        if not usable.any():
            return False
        if self._steps % _VERDICT_EVERY == 0:
            self._quiet_power = float(np.quantile(power[usable][::3], 0.4))
            self._noise_power = 4 * self._quiet_power
        least = max(_BIRTH_POWER * self._quiet_power, 1e-4 * float(power.max()), 1e-20)
        peaks = 2.0 * np.argwhere((power > least) & (power == cv2.dilate(power, np.ones((5, 5), np.uint8))))[:, ::-1]
        peaks = peaks[self._has_room(peaks)]
        gaps = np.hypot(*np.moveaxis(peaks[:, None] - self._places, -1, 0))
        shadow = np.maximum(1 - gaps / fitting.NEIGHBOUR_PX, 0) @ (self._cells["energy"] * self._cells["gain"] ** 2)
        peaks = peaks[power[tuple(peaks.T[::-1].astype(int) // 2)] * np.pi * RADIUS_PX**2 > _BIRTH_SHARE * shadow]
        if not len(peaks):
            return False
        verdicts = judge(self._patches(self._residual, peaks))
        verdicts[:, :2] += peaks
        verdicts = apart(
            verdicts[(verdicts[:, CELLNESS] > _BIRTH_CELLNESS) & self._has_room(verdicts[:, :2])], 1.5 * RADIUS_PX
        )
        if not len(verdicts):
            return False
        # Where a cell has left its trace in the background, the residual shows its negative and the frame nothing.
        unsubtracted = self._patches(self._residual, verdicts[:, :2]) + self._patches(
            self._background.pixels, verdicts[:, :2]
        )
        verdicts = verdicts[judge(unsubtracted)[:, CELLNESS] > _UNSUBTRACTED_CELLNESS]
        for verdict in verdicts:
            self._bear(verdict, is_still=False)
        return bool(len(verdicts))

    def _claim(self, click: Array) -> int:
        """The cell under a click, which is started there if none has been found."""
        gaps = np.hypot(*(self._places - click).T) + RADIUS_PX * (self._lives["clicked"] | ~self._cells["seen"])
        if not len(gaps) or gaps.min() > 0.8 * RADIUS_PX:
            height, width = self._strip.shape
            x, y = np.clip(click, MARGIN_PX, (width - 1 - MARGIN_PX, height - 1 - MARGIN_PX))
            moving, still = (
                basis() @ window(image, x, y).ravel() for image in (self._residual, self._background.pixels)
            )
            verdict, count = np.array([x, y, RADIUS_PX, 0]), len(self._cells)
            if moving @ moving < 0.15 * still @ still:
                self._lift(verdict)
            if len(self._cells) == count:
                self._bear(verdict, is_still=False)
            gaps = -np.arange(len(self._cells))
        self._lives["clicked"][gaps.argmin()] = True
        return int(self._lives["id"][gaps.argmin()])

    def _bear(self, verdict: Array, is_still: bool) -> None:
        """Start a track, with the look that the residual has there, and subtract it."""
        x, y = verdict[:2].round()
        under = window(self._residual, x, y)
        look = basis() @ under.ravel()
        template = look @ basis()
        under -= template.reshape(HEIGHT, WIDTH) * window(self._in_view, x, y)
        cell, life = np.zeros(1, fitting.CELL), np.zeros(1, _LIFE)
        cell[["x", "y", "gain", "energy", "seen"]] = x, y, 1, look @ look, True
        cell["fit"] = look @ look / (look @ look + (under * under).sum() + 1e-30)
        life[["id", "age"]] = self._born, 1
        if not is_still:
            life["velocity"], life["pace"] = (
                self._common_velocity,
                4.0 if self._common_pace is None else self._common_pace,
            )
        self._log.note_verdicts(self._frame, life["id"], [verdict - (x, y, 0, 0)], [1], [0], look[None])
        self._born += 1
        self._cells, self._lives = np.concatenate([self._cells, cell]), np.concatenate([self._lives, life])
        self._looks, self._templates = np.vstack([self._looks, look]), np.vstack([self._templates, template])
        self._portraits = np.concatenate([self._portraits, np.zeros((1, _PORTRAIT_SIDE, _PORTRAIT_SIDE), np.float32)])

    def _pass_verdicts(self, which: Array) -> None:
        """Judge cells by their portraits, and re-centre those that have strayed."""
        if not which.any():
            return
        lives = self._lives[which]
        verdicts = judge(self._portraits[which])
        off_centre = verdicts[:, :2] - lives["off_pixel"] / lives["sittings"][:, None]
        crowding = lives["crowding"] / lives["sittings"]
        verdicts[:, :2] = off_centre + lives["recentred"]
        middle_frames = self._frame - (lives["sittings"] - 1) / 2
        self._log.note_verdicts(middle_frames, lives["id"], verdicts, lives["sittings"], crowding, self._looks[which])
        doubtful = (verdicts[:, CELLNESS] < _DOUBT_CELLNESS) | (lives["fits"] < _LEAST_FIT * lives["sittings"])
        lives["doubts"] = doubtful * (lives["doubts"] + np.where(crowding < 0.2, 1, 0.4))
        astray = (np.abs(off_centre).max(axis=1) > _RECENTRE_PX) & (verdicts[:, CELLNESS] > 0.7) & (crowding < 0.1)
        for k, i in zip(np.flatnonzero(astray), np.flatnonzero(which)[astray], strict=True):
            lives["recentred"][k] += self._recentre(i, np.clip(off_centre[k].round(), -1, 1))
        for name in ("sittings", "off_pixel", "crowding", "fits"):
            lives[name] = 0
        self._lives[which] = lives
        self._portraits[which] = 0

    def _recentre(self, i: int, by: Array) -> Array:
        """Move a cell's centre by whole pixels, and its template the other way."""
        moved = np.roll(self._templates[i].reshape(HEIGHT, WIDTH), -by[::-1].astype(int), axis=(0, 1))
        self._looks[i] = basis() @ moved.ravel()
        self._templates[i] = self._looks[i] @ basis()
        self._cells["energy"][i] = self._looks[i] @ self._looks[i]
        self._cells["x"][i] += by[0]
        self._cells["y"][i] += by[1]
        return by
