"""The cells in view, from their births to their ends."""

from collections.abc import Sequence

import numpy as np

from vivotrack.cells.residual import fitting
from vivotrack.cells.residual.background import Background
from vivotrack.cells.residual.cellness import CELLNESS, PATCH_REACH_PX, judge, patches
from vivotrack.cells.residual.log import Log, Piece
from vivotrack.cells.residual.looks import HEIGHT, WIDTH, basis, window
from vivotrack.cells.residual.motion import MOTION_FIELDS, Motion
from vivotrack.cells.residual.newcomers import Lookout, is_in_view
from vivotrack.cells.residual.strip import Strip
from vivotrack.cells.residual.whitening import RADIUS_PX
from vivotrack.core.arrays import Array

_PORTRAIT_SHAPE = (2 * PATCH_REACH_PX + 1,) * 2
# Summed over the frames in a cell's portrait: their number, its place less the portrait's middle, its overlap and fit.
_PORTRAIT_FIELDS = [("sittings", "f8"), ("off_pixel", "f8", 2), ("crowding", "f8"), ("fits", "f8")]
_LIFE = np.dtype(
    [
        ("id", "i8"),
        ("clicked", "?"),
        ("studied", "f8"),  # frames in which all of it was seen
        ("doubts", "f8"),  # verdicts in a row that it is no cell
        ("verdict", "f8", 4),  # the last, with its offset from the template's first centre
        ("credit", "i8"),  # how many more times that verdict may stand in for a new one
        ("birthplace", "f8", 2),
        ("recentred", "f8", 2),  # how far its template's centre has been moved since birth
        *MOTION_FIELDS,
        *_PORTRAIT_FIELDS,
    ]
)

_VERDICT_EVERY, _LIFT_EVERY = 10, 200  # frames
_BIRTH_EVERY, _UNWANTED_BIRTH_EVERY = 2, 4  # once there are clicks, other cells are only there to be subtracted
_FIRST_FRAME_SWEEPS = 3  # subtracting one cell may uncover another
_PATIENCE, _CLICKED_PATIENCE = 4, 12  # misses
_LONGEST_BLINK_FRAMES = 15  # after a longer break, cells are found anew and joined up afterwards
_LEARNING_RATE = 0.12
_LEAST_CELLNESS, _LEAST_FIT, _MOST_DOUBTS = 0.15, 0.15, 2
_CROWDED, _CROWDED_DOUBT = 0.15, 0.4  # the overlap past which a verdict is shaky, and what it then counts for
_RECENTRE_PX, _RECENTRE_CELLNESS = 1.0, 0.7
_SAME_CELL_PX, _PLAIN_BENEFIT = 0.7 * RADIUS_PX, 0.35  # clutter and neighbours lower a real cell's verdict too
_SETTLED_CELLNESS, _CREDIT = 0.9, 2  # a cell that is plainly one is judged less often
_CLICK_REACH_PX = 0.65 * RADIUS_PX
_STILL_SHARE = 0.15  # a clicked cell lies in the background if the residual has less than this of the energy there


class Crowd:
    """Steps all cells through the strip, one frame at a time, and keeps a log of them.

    A cell's portrait is the mean of its last few frames, with the background and its neighbours taken out. The
    network's verdict on it says whether it is a cell at all, and where its centre lies.
    """

    def __init__(self, strip: Strip, background: Background, has_flow: bool) -> None:
        self._strip, self._background = strip, background
        self._log, self._lookout, self._motion = Log(), Lookout(strip), Motion(has_flow)
        self._cells, self._lives = np.zeros(0, fitting.CELL), np.zeros(0, _LIFE)
        self._looks = np.zeros((0, len(basis())), np.float32)
        self._templates = np.zeros((0, fitting.SIZE), np.float32)
        self._portraits = np.zeros((0, *_PORTRAIT_SHAPE), np.float32)
        self._scratch = np.zeros((4, fitting.SCRATCH), np.float32)
        self._newborn: list[tuple[Array, ...]] = []
        self._steps = self._born = 0

    def step(
        self, frame: int, elapsed_frames: float, whitened: Array, in_view: Array, clicks: Sequence[Array] = ()
    ) -> list[int]:
        """Take in one view of the strip. Returns the id of the cell under each of the clicks."""
        if elapsed_frames > _LONGEST_BLINK_FRAMES:
            self._keep(np.zeros(len(self._cells), bool))
        self._frame, self._whitened, self._in_view = frame, whitened, in_view
        self._residual = self._background.subtracted_from(whitened, in_view)
        self._follow(elapsed_frames)
        self._admit()
        gaps = [np.hypot(*(self._places - click).T).min(initial=np.inf) for click in clicks]
        claimed = {i: self._claim(clicks[i]) for i in np.argsort(gaps)}  # the nearest click has the first choice
        self.note(frame)
        self._background.learn(self._residual, in_view, self._places)
        self._steps += 1
        if self._steps % _VERDICT_EVERY == 0:
            self._pass_verdicts(self._lives["sittings"] > 0)
            self._keep((self._lives["doubts"] < _MOST_DOUBTS) | self._lives["clicked"])
        return [claimed[i] for i in range(len(clicks))]

    def note(self, frame: int) -> None:
        """Log the cells as they stand. This is all that a repeated frame calls for."""
        self._log.note_frame(frame, self._lives["id"], self._places - self._lives["recentred"], self._cells)

    def finish(self) -> list[Piece]:
        """End every track, and give all that there have been."""
        self._pass_verdicts(self._lives["sittings"] > 0)
        return list(self._log.pieces())

    @property
    def _places(self) -> Array:
        return np.array([self._cells["x"], self._cells["y"]]).T

    def _follow(self, elapsed_frames: float) -> None:
        cells, lives, before = self._cells, self._lives, self._places
        steps, cells["spread_x"], cells["spread_y"] = self._motion.expect(lives, elapsed_frames)
        cells["expected_x"], cells["expected_y"] = self._strip.confined(before + steps).T
        cells["learning_rate"] = np.maximum(_LEARNING_RATE, 1 / (lives["studied"] + 2))
        canvas = fitting.Canvas(
            self._residual, self._in_view, self._templates, np.empty_like(self._templates), self._scratch
        )
        fitting.explain(canvas, cells, np.argsort(-cells["energy"], kind="stable"), self._lookout.noise_power)
        fitting.learn(canvas, cells, basis(), self._looks, self._portraits)

        seen, places = cells["seen"], self._places
        self._motion.update(lives, cells, (places - before) / elapsed_frames)
        lives["studied"] += seen & is_in_view(self._in_view, places, 1.5 * RADIUS_PX)
        lives["sittings"] += seen
        lives["off_pixel"] += seen[:, None] * (places - places.round())
        lives["crowding"] += seen * cells["overlap"]
        lives["fits"] += seen * cells["fit"]
        patience = np.where(lives["clicked"], _CLICKED_PATIENCE, np.minimum(_PATIENCE, lives["age"]))
        self._keep((lives["misses"] <= patience) & is_in_view(self._in_view, places, 0))

    def _keep(self, which: Array) -> None:
        if not which.all():
            self._pass_verdicts(~which & (self._lives["sittings"] > 2))
            self._cells, self._lives, self._looks = self._cells[which], self._lives[which], self._looks[which]
            self._templates, self._portraits = self._templates[which], self._portraits[which]

    def _admit(self) -> None:
        """Start a track on each cell that none accounts for."""
        background = self._background.pixels
        if self._steps % _LIFT_EVERY == 0:
            for verdict in self._lookout.still(background, self._in_view, self._cells):
                self._lift(verdict)
            self._enrol()
        if self._steps % (_UNWANTED_BIRTH_EVERY if self._lives["clicked"].any() else _BIRTH_EVERY) == 0:
            for _ in range(1 if self._steps else _FIRST_FRAME_SWEEPS):
                for verdict in self._lookout.moving(self._residual, background, self._in_view, self._cells):
                    self._bear(verdict, is_still=False)
                if not self._newborn:
                    break
                self._enrol()

    def _claim(self, click: Array) -> int:
        """The id of the cell under a click, which is started there if none has been found."""
        gaps = np.hypot(*(self._places - click).T)
        gaps[self._lives["clicked"] | ~self._cells["seen"]] = np.inf
        i = gaps.argmin() if gaps.min(initial=np.inf) < _CLICK_REACH_PX else -1
        if i < 0:
            verdict = np.array([*self._strip.confined(click), RADIUS_PX, 0])
            moving, still = (
                basis() @ window(image, *verdict[:2]).ravel() for image in (self._residual, self._background.pixels)
            )
            if not (moving @ moving < _STILL_SHARE * still @ still and self._lift(verdict)):
                self._bear(verdict, is_still=False)
            self._enrol()
        self._lives["clicked"][i] = True
        return int(self._lives["id"][i])

    def _lift(self, verdict: Array) -> bool:
        """Take a still cell out of the background, and start its track if this frame shows it."""
        x, y = verdict[:2]
        behind, left = window(self._background.pixels, x, y), window(self._residual, x, y)
        template = (basis() @ behind.ravel() @ basis()).reshape(HEIGHT, WIDTH)
        behind -= template
        left += template * window(self._in_view, x, y)
        is_here = np.vdot(left, template) > np.vdot(template, template) / 2
        if is_here:
            self._bear(verdict, is_still=True)
        return bool(is_here)

    def _bear(self, verdict: Array, is_still: bool) -> None:
        """Start a track, with the look that the residual has there, and subtract it."""
        x, y = verdict[:2].round()
        left = window(self._residual, x, y)
        look = basis() @ left.ravel()
        template, energy = look @ basis(), look @ look
        left -= template.reshape(HEIGHT, WIDTH) * window(self._in_view, x, y)
        cell, life = np.zeros(1, fitting.CELL), np.zeros(1, _LIFE)
        cell["x"], cell["y"], cell["gain"], cell["energy"], cell["seen"] = x, y, 1, energy, True
        cell["fit"] = energy / (energy + np.vdot(left, left) + 1e-30)
        life["id"], life["age"], life["birthplace"] = self._born, 1, (x, y)
        if not is_still:
            life["velocity"], life["pace"] = self._motion.common_velocity, self._motion.common_pace
        self._log.note_verdicts(self._frame, life["id"], (verdict - (x, y, 0, 0))[None], 1, 0, look[None])
        self._born += 1
        self._newborn.append((cell, life, look[None], template[None], np.zeros((1, *_PORTRAIT_SHAPE), np.float32)))

    def _enrol(self) -> None:
        """Add the newborn to the tables, all at once."""
        if self._newborn:
            tables = self._cells, self._lives, self._looks, self._templates, self._portraits
            grown = (np.concatenate(parts, dtype=parts[0].dtype) for parts in zip(tables, *self._newborn, strict=True))
            self._cells, self._lives, self._looks, self._templates, self._portraits = grown
            self._newborn = []

    def _pass_verdicts(self, which: Array) -> None:
        """Log a verdict on each of these cells, and begin new portraits."""
        if not which.any():
            return
        self._lives["credit"] -= which
        self._judge(np.flatnonzero(which & (self._lives["credit"] < 0)))
        lives = self._lives[which]
        sittings, crowding = lives["sittings"], lives["crowding"] / lives["sittings"]
        middle_frames = self._frame - (sittings - 1) / 2
        self._log.note_verdicts(middle_frames, lives["id"], lives["verdict"], sittings, crowding, self._looks[which])
        doubtful = (lives["verdict"][:, CELLNESS] < _LEAST_CELLNESS) | (lives["fits"] < _LEAST_FIT * sittings)
        lives["doubts"] = doubtful * (lives["doubts"] + np.where(crowding < _CROWDED, 1, _CROWDED_DOUBT))
        for name, *_ in _PORTRAIT_FIELDS:
            lives[name] = 0
        self._lives[which], self._portraits[which] = lives, 0

    def _judge(self, chosen: Array) -> None:
        """Ask the network about cells' portraits, and re-centre those that have strayed."""
        lives, verdicts = self._lives[chosen], judge(self._portraits[chosen])
        self._check_in_frame(verdicts, self._places[chosen], lives)
        off_centre = verdicts[:, :2] - lives["off_pixel"] / lives["sittings"][:, None]
        verdicts[:, :2] = off_centre + lives["recentred"]
        is_clear = lives["crowding"] < _CROWDED * lives["sittings"]
        moves = np.sign(off_centre) * (np.abs(off_centre) > _RECENTRE_PX)
        moves *= (is_clear & (verdicts[:, CELLNESS] > _RECENTRE_CELLNESS))[:, None]
        for i, move in zip(chosen.tolist(), moves.astype(int).tolist(), strict=True):
            if any(move):
                self._recentre(i, *move)
        is_settled = is_clear & (verdicts[:, CELLNESS] > _SETTLED_CELLNESS) & ~moves.any(axis=1)
        lives["verdict"], lives["credit"], lives["recentred"] = (
            verdicts,
            _CREDIT * is_settled,
            lives["recentred"] + moves,
        )
        self._lives[chosen] = lives

    def _check_in_frame(self, verdicts: Array, places: Array, lives: Array) -> None:
        """A track that has never moved may be a piece of the background, so it must look like a cell there too."""
        unmoved = np.hypot(*(places - lives["birthplace"]).T) < RADIUS_PX
        if unmoved.any():
            plain = judge(patches(self._whitened, places[unmoved]))
            is_same = np.hypot(*(plain[:, :2] - verdicts[unmoved, :2]).T) < _SAME_CELL_PX
            verdicts[unmoved, CELLNESS] *= (_PLAIN_BENEFIT + is_same * plain[:, CELLNESS]).clip(max=1)

    def _recentre(self, i: int, dx: int, dy: int) -> None:
        """Move a cell's centre by whole pixels, and its template the other way."""
        self._looks[i] = basis() @ np.roll(self._templates[i].reshape(HEIGHT, WIDTH), (-dy, -dx), axis=(0, 1)).ravel()
        self._templates[i] = self._looks[i] @ basis()
        self._cells["energy"][i] = self._looks[i] @ self._looks[i]
        self._cells["x"][i] += dx
        self._cells["y"][i] += dy
