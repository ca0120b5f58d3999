"""The cells in view, from their births to their ends."""

from collections.abc import Sequence

import numpy as np

from vivotrack.cells.residual import fitting, leaps
from vivotrack.cells.residual.background import Background
from vivotrack.cells.residual.births import BirthDetector
from vivotrack.cells.residual.checks import check
from vivotrack.cells.residual.log import Log
from vivotrack.cells.residual.merging import merge_duplicates
from vivotrack.cells.residual.motion import Motion
from vivotrack.cells.residual.states import TrackStates, places_of
from vivotrack.cells.residual.strip import MARGIN_PX, Strip, View
from vivotrack.cells.residual.templates import HEIGHT, WIDTH, basis, window
from vivotrack.cells.residual.tracklets import Tracklet
from vivotrack.cells.residual.whitening import RADIUS_PX, SAME_CELL_PX
from vivotrack.core.arrays import Array
from vivotrack.core.clock import LONGEST_DROP_S, Clock
from vivotrack.core.jit import kernel

_CHECK_EVERY_S, _BIRTH_EVERY_S = 1 / 3, 1 / 15
_STILL_EVERY_S, _STILL_AGAIN_S = 6.7, 1.0  # between searches for still cells; and for those covered at first
_FIRST_FRAME_SWEEPS = 3  # subtracting one cell may uncover another
_MOST_UNSEEN_S, _CLICKED_MOST_UNSEEN_S = 0.13, 0.4  # after that, a cell is found anew and linked
_MOST_DOUBTS = 2
_WHOLE_REACH_PX = round(1.5 * RADIUS_PX)  # a cell that is in view this far along the flow, both ways, shows whole
_STILL_SHARE = 0.15  # a clicked cell lies in the background if the residual has less than this of the energy there


class Tracker:
    """Steps all cells through the strip, one frame at a time, and keeps a log of them."""

    def __init__(self, strip: Strip, background: Background, has_flow: bool, clock: Clock) -> None:
        self._strip, self._background, self._clock = strip, background, clock
        self._states, self._log = TrackStates(), Log()
        self._births, self._motion = BirthDetector(strip), Motion(has_flow, strip.shape, clock.interval_s)
        self._most_misses = clock.frames(_MOST_UNSEEN_S, least=2), clock.frames(_CLICKED_MOST_UNSEEN_S, least=4)
        self._scratch = fitting.scratch()
        self._steps, self._covered = 0, np.empty((0, 2))

    def step(self, frame: int, elapsed_frames: float, view: View, clicks: Sequence[Array] = ()) -> list[int]:
        """Take in one view of the strip. Returns the id of the cell under each of the clicks."""
        self._residual = self._background.subtracted_from(view, self._states.cells)
        if elapsed_frames > 1 + self._clock.frames(LONGEST_DROP_S, least=3):
            self._keep(np.zeros(len(self._states.cells), bool))
        self._frame, self._view = frame, view
        self._follow(elapsed_frames)
        self._admit()
        gaps = [self._gaps_px(click).min(initial=np.inf) for click in clicks]
        claimed = {i: self._claim(clicks[i]) for i in sorted(range(len(gaps)), key=gaps.__getitem__)}  # nearest first
        self.note(frame)
        self._steps += 1
        if self._steps % self._clock.frames(_CHECK_EVERY_S, least=10) == 0:
            self._check(self._states.cells["frame_count"] > 0)
            self._keep((self._states.cells["doubts"] < _MOST_DOUBTS) | self._states.cells["clicked"])
            is_merged = merge_duplicates(self._states)
            self._log.forget(self._states.cells["id"][is_merged])
            self._keep(~is_merged)
        return [claimed[i] for i in range(len(clicks))]

    def leap_evidence(self, view: View, intervals: Array) -> Array:
        """As `leaps.evidence` gives it, for the view that comes next."""
        return leaps.evidence(view, self._background.pixels, self._states.cells, self._states.templates, intervals)

    def note(self, frame: int) -> None:
        """Log the cells as they stand. This is all that a repeated frame calls for."""
        cells = self._states.cells
        self._log.note_frame(frame, cells["id"], places_of(cells) - cells["recentred"], cells)

    def finish(self) -> list[Tracklet]:
        """End every track, and give all that there have been."""
        self._check(self._states.cells["frame_count"] > 0)
        return list(self._log.tracklets())

    def _follow(self, elapsed_frames: float) -> None:
        states, cells, in_view = self._states, self._states.cells, self._view.in_view
        self._motion.expect(cells, elapsed_frames)
        canvas = fitting.Canvas(self._residual, in_view, states.templates, states.drawn, self._scratch)
        fitting.explain(canvas, cells, self._births.noise_power)
        fitting.learn(canvas, states, self._clock.interval_s)
        self._motion.update(cells, elapsed_frames)
        self._keep(_update_lifetimes(cells, in_view, *self._most_misses))

    def _keep(self, which: Array) -> None:
        if not which.all():
            self._check(~which & (self._states.cells["frame_count"] > 2))
            self._states.cells = self._states.cells.compress(which)

    def _check(self, which: Array) -> None:
        check(self._states, which, self._frame, self._view, self._log, self._clock.interval_s)

    def _admit(self) -> None:
        """Start a track on each cell that none accounts for."""
        states, background, in_view = self._states, self._background.pixels, self._view.in_view
        if self._steps % self._clock.frames(_STILL_EVERY_S) == 0:
            self._admit_still(self._births.still(background, in_view, states.cells))
        elif self._steps == self._clock.frames(_STILL_AGAIN_S):
            self._admit_still(self._births.still(background, in_view, states.cells, self._covered))
        # Once there are clicks, other cells are only there to be subtracted.
        if self._steps % self._clock.frames(_BIRTH_EVERY_S * (1 + states.cells["clicked"].any())) == 0:
            for _ in range(1 if self._steps else _FIRST_FRAME_SWEEPS):
                if not len(moving := self._births.moving(self._residual, background, in_view, states.cells)):
                    break
                self._motion.set_going(self._start(moving))

    def _admit_still(self, still: Array) -> None:
        """Those that a passing cell covers have to wait."""
        is_covered = np.array([self._is_covered(detection) for detection in still], bool)
        still, self._covered = still[~is_covered], still[is_covered, :2]
        self._start(still[[self._to_foreground(detection) for detection in still]])

    def _gaps_px(self, click: Array) -> Array:
        return np.asarray(np.hypot(self._states.cells["x"] - click[0], self._states.cells["y"] - click[1]))

    def _claim(self, click: Array) -> int:
        """The id of the cell under a click, which is started there if none has been found."""
        gaps = self._gaps_px(click)
        gaps[self._states.cells["clicked"] | ~self._states.cells["seen"]] = np.inf
        i = gaps.argmin() if gaps.min(initial=np.inf) < SAME_CELL_PX else -1
        if i < 0:
            detection = np.array([*self._strip.confined(click), RADIUS_PX, 0])
            moving, still = self._coefficients_at(detection)
            is_still = moving @ moving < _STILL_SHARE * still @ still and self._to_foreground(detection)
            born = self._start(detection[None])
            if not is_still:
                self._motion.set_going(born)
        self._states.cells["clicked"][i] = True
        return int(self._states.cells["id"][i])

    def _coefficients_at(self, detection: Array) -> tuple[Array, Array]:
        """Those of a template of what moves there, and of what lies in the background."""
        moving, still = (window(image, *detection[:2]).ravel() for image in (self._residual, self._background.pixels))
        return basis() @ moving, basis() @ still

    def _is_covered(self, detection: Array) -> bool:
        """Whether something far plainer than a still cell lies on it, and is no stronger copy of it."""
        moving, still = self._coefficients_at(detection)
        other = moving - max(moving @ still, 0) / (still @ still + 1e-30) * still
        return bool(_STILL_SHARE * other @ other > still @ still)

    def _to_foreground(self, detection: Array) -> bool:
        """Move a still cell from the background to the residual, and say whether this frame shows it."""
        x, y = detection[:2]
        behind, left = window(self._background.pixels, x, y), window(self._residual, x, y)
        template = (basis() @ behind.ravel() @ basis()).reshape(HEIGHT, WIDTH)
        behind -= template
        left += template * window(self._view.in_view, x, y)
        return bool(np.vdot(left, template) > np.vdot(template, template) / 2)

    def _start(self, detections: Array) -> Array:
        """Start tracks, each with what the residual shows as its template, and subtract them. Returns their records."""
        states, places = self._states, detections[:, :2].round()
        born, unexplained = states.add(len(detections)), np.empty(len(detections))
        for i, (slot, (x, y)) in enumerate(zip(born["slot"].tolist(), places.tolist(), strict=True)):
            left = window(self._residual, x, y)
            states.set_coefficients([i - len(born)], (basis() @ left.ravel())[None])
            left -= states.templates[slot].reshape(HEIGHT, WIDTH) * window(self._view.in_view, x, y)
            unexplained[i] = np.vdot(left, left)
        coefficients = states.coefficients[born["slot"]]
        (born["x"], born["y"]), born["birthplace"] = places.T, places
        born["fit"] = born["energy"] / (born["energy"] + unexplained + 1e-30)
        born["gain"] = born["age"] = born["seen"] = 1
        offsets = np.column_stack([detections[:, :2] - places, detections[:, 2:]])
        self._log.note_checks(self._frame, born["id"], offsets, 1, 0, coefficients)
        return born


@kernel
def _update_lifetimes(cells: Array, in_view: Array, most_misses: int, most_clicked_misses: int) -> Array:
    """Count the frame toward each seen cell's mean patch. Returns which cells are still worth following."""
    lasting = np.empty(len(cells), np.bool_)
    for i, cell in enumerate(cells):
        row, column = round(cell.y), round(cell.x)
        if cell.seen:
            cell.whole_count += in_view[row, column - _WHOLE_REACH_PX] and in_view[row, column + _WHOLE_REACH_PX]
            cell.frame_count += 1
            cell.crowding += cell.overlap
            cell.fits += cell.fit
            cell.off_pixel[0] += cell.x - column
            cell.off_pixel[1] += cell.y - row
        limit = most_clicked_misses if cell.clicked else min(most_misses, cell.age)
        is_in_strip = MARGIN_PX < column < in_view.shape[1] - 1 - MARGIN_PX  # which ends in a junction, still in view
        lasting[i] = cell.misses <= limit and in_view[row, column] and is_in_strip
    return lasting
