"""The cells in view, from their births to their ends."""

from collections.abc import Sequence

import numpy as np

from vivotrack.cells.residual import fitting
from vivotrack.cells.residual.background import Background
from vivotrack.cells.residual.log import Log
from vivotrack.cells.residual.looks import HEIGHT, WIDTH, basis, window
from vivotrack.cells.residual.motion import Motion
from vivotrack.cells.residual.newcomers import Lookout
from vivotrack.cells.residual.pieces import Piece
from vivotrack.cells.residual.roster import Roster, places_of
from vivotrack.cells.residual.strip import Strip, View
from vivotrack.cells.residual.verdicts import pass_verdicts
from vivotrack.cells.residual.whitening import RADIUS_PX
from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel

_VERDICT_EVERY, _LIFT_EVERY = 10, 200  # frames
_BIRTH_EVERY, _UNWANTED_BIRTH_EVERY = 2, 4  # once there are clicks, other cells are only there to be subtracted
_FIRST_FRAME_SWEEPS = 3  # subtracting one cell may uncover another
_PATIENCE, _CLICKED_PATIENCE = 4, 12  # misses
_MOST_DOUBTS = 2
_LONGEST_BLINK_FRAMES = 15  # after a longer break, cells are found anew and joined up afterwards
_WHOLE_REACH_PX = round(1.5 * RADIUS_PX)  # a cell that is in view this far along the flow, both ways, shows whole
_CLICK_REACH_PX = 0.65 * RADIUS_PX
_STILL_SHARE = 0.15  # a clicked cell lies in the background if the residual has less than this of the energy there


class Crowd:
    """Steps all cells through the strip, one frame at a time, and keeps a log of them."""

    def __init__(self, strip: Strip, background: Background, has_flow: bool) -> None:
        self._strip, self._background = strip, background
        self._roster, self._log = Roster(), Log()
        self._lookout, self._motion = Lookout(strip), Motion(has_flow, strip.shape)
        self._scratch = fitting.scratch()
        self._steps = 0

    def step(self, frame: int, elapsed_frames: float, view: View, clicks: Sequence[Array] = ()) -> list[int]:
        """Take in one view of the strip. Returns the id of the cell under each of the clicks."""
        if elapsed_frames > _LONGEST_BLINK_FRAMES:
            self._keep(np.zeros(len(self._roster.cells), bool))
        self._frame, self._view, self._residual = frame, view, self._background.subtracted_from(view)
        self._follow(elapsed_frames)
        self._admit()
        gaps = [self._gaps_px(click).min(initial=np.inf) for click in clicks]
        claimed = {i: self._claim(clicks[i]) for i in sorted(range(len(gaps)), key=gaps.__getitem__)}  # nearest first
        self.note(frame)
        self._background.learn(view.in_view, self._roster.cells)
        self._steps += 1
        if self._steps % _VERDICT_EVERY == 0:
            self._pass_verdicts(self._roster.cells["sittings"] > 0)
            self._keep((self._roster.cells["doubts"] < _MOST_DOUBTS) | self._roster.cells["clicked"])
        return [claimed[i] for i in range(len(clicks))]

    def note(self, frame: int) -> None:
        """Log the cells as they stand. This is all that a repeated frame calls for."""
        cells = self._roster.cells
        self._log.note_frame(frame, cells["id"], places_of(cells) - cells["recentred"], cells)

    def finish(self) -> list[Piece]:
        """End every track, and give all that there have been."""
        self._pass_verdicts(self._roster.cells["sittings"] > 0)
        return list(self._log.pieces())

    def _follow(self, elapsed_frames: float) -> None:
        roster, cells, in_view = self._roster, self._roster.cells, self._view.in_view
        self._motion.expect(cells, elapsed_frames)
        canvas = fitting.Canvas(self._residual, in_view, roster.templates, roster.drawn, self._scratch)
        fitting.explain(canvas, cells, self._lookout.noise_power)
        fitting.learn(canvas, cells, basis(), roster.looks, roster.portraits)
        self._motion.update(cells, elapsed_frames)
        self._keep(_take_stock(cells, in_view))

    def _keep(self, which: Array) -> None:
        if not which.all():
            self._pass_verdicts(~which & (self._roster.cells["sittings"] > 2))
            self._roster.cells = self._roster.cells.compress(which)

    def _pass_verdicts(self, which: Array) -> None:
        pass_verdicts(self._roster, which, self._frame, self._view, self._log)

    def _admit(self) -> None:
        """Start a track on each cell that none accounts for."""
        roster, background, in_view = self._roster, self._background.pixels, self._view.in_view
        if self._steps % _LIFT_EVERY == 0:
            still = self._lookout.still(background, in_view, roster.cells)
            self._bear(still[[self._lift(verdict) for verdict in still]])
        if self._steps % (_UNWANTED_BIRTH_EVERY if roster.cells["clicked"].any() else _BIRTH_EVERY) == 0:
            for _ in range(1 if self._steps else _FIRST_FRAME_SWEEPS):
                if not len(moving := self._lookout.moving(self._residual, background, in_view, roster.cells)):
                    break
                self._motion.set_going(self._bear(moving))

    def _gaps_px(self, click: Array) -> Array:
        return np.asarray(np.hypot(self._roster.cells["x"] - click[0], self._roster.cells["y"] - click[1]))

    def _claim(self, click: Array) -> int:
        """The id of the cell under a click, which is started there if none has been found."""
        gaps = self._gaps_px(click)
        gaps[self._roster.cells["clicked"] | ~self._roster.cells["seen"]] = np.inf
        i = gaps.argmin() if gaps.min(initial=np.inf) < _CLICK_REACH_PX else -1
        if i < 0:
            verdict = np.array([*self._strip.confined(click), RADIUS_PX, 0])
            moving, still = (
                basis() @ window(image, *verdict[:2]).ravel() for image in (self._residual, self._background.pixels)
            )
            is_still = moving @ moving < _STILL_SHARE * still @ still and self._lift(verdict)
            born = self._bear(verdict[None])
            if not is_still:
                self._motion.set_going(born)
        self._roster.cells["clicked"][i] = True
        return int(self._roster.cells["id"][i])

    def _lift(self, verdict: Array) -> bool:
        """Move a still cell from the background to the residual, and say whether this frame shows it."""
        x, y = verdict[:2]
        behind, left = window(self._background.pixels, x, y), window(self._residual, x, y)
        template = (basis() @ behind.ravel() @ basis()).reshape(HEIGHT, WIDTH)
        behind -= template
        left += template * window(self._view.in_view, x, y)
        return bool(np.vdot(left, template) > np.vdot(template, template) / 2)

    def _bear(self, verdicts: Array) -> Array:
        """Start tracks, each with the look that the residual has there, and subtract them. Returns their records."""
        roster, places = self._roster, verdicts[:, :2].round()
        born, unexplained = roster.add(len(verdicts)), np.empty(len(verdicts))
        for i, (slot, (x, y)) in enumerate(zip(born["slot"].tolist(), places.tolist(), strict=True)):
            left = window(self._residual, x, y)
            roster.looks[slot] = basis() @ left.ravel()
            roster.templates[slot] = roster.looks[slot] @ basis()
            left -= roster.templates[slot].reshape(HEIGHT, WIDTH) * window(self._view.in_view, x, y)
            unexplained[i] = np.vdot(left, left)
        looks = roster.looks[born["slot"]]
        (born["x"], born["y"]), born["birthplace"], born["energy"] = places.T, places, np.vecdot(looks, looks)
        born["fit"] = born["energy"] / (born["energy"] + unexplained + 1e-30)
        born["gain"] = born["age"] = born["seen"] = 1
        offsets = np.column_stack([verdicts[:, :2] - places, verdicts[:, 2:]])
        self._log.note_verdicts(self._frame, born["id"], offsets, 1, 0, looks)
        return born


@kernel
def _take_stock(cells: Array, in_view: Array) -> Array:
    """Count the frame toward each seen cell's portrait. Returns which cells are still worth following."""
    lasting = np.empty(len(cells), np.bool_)
    for i, cell in enumerate(cells):
        row, column = round(cell.y), round(cell.x)
        if cell.seen:
            cell.studied += in_view[row, column - _WHOLE_REACH_PX] and in_view[row, column + _WHOLE_REACH_PX]
            cell.sittings += 1
            cell.crowding += cell.overlap
            cell.fits += cell.fit
            cell.off_pixel[0] += cell.x - column
            cell.off_pixel[1] += cell.y - row
        patience = _CLICKED_PATIENCE if cell.clicked else min(_PATIENCE, cell.age)
        lasting[i] = cell.misses <= patience and in_view[row, column]
    return lasting
