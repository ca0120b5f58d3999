"""What a click on the picture does, and the corrections that act on the selected track."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from vivotrack import editing
from vivotrack.core.errors import InputError
from vivotrack.core.region import Region
from vivotrack.core.tracks import Tracks
from vivotrack.napari import dialogs
from vivotrack.napari.state import Seed

if TYPE_CHECKING:
    from vivotrack.napari.workbench import Workbench

CLICK_SLACK_PX = 4  # on the screen; a press that moves farther is a drag, which pans
SHORTEST_SCALE_LINE_PX = 5
LEFT_BUTTON = 1

HINTS = {
    "select": "",
    "seed": "Click each target, in any frame. Click a mark again to take it away.",
    "example": "Click every wanted cell in this frame, and in a few more if it has under twenty.",
    "region": "Click the region's corners, then the first corner again.",
    "vessel": "Click along one wall and back along the other, then the first corner again.",
    "scale": "Click both ends of something whose length you know.",
    "join": "Go to a frame that shows the other track, and click it there or in the table.",
    "move": "Click where the selected target really is, in as many frames as you like.",
    "add": "Click the target that was missed.",
}


class Tools:
    """One tool is in hand at a time. Dragging always pans."""

    def __init__(self, bench: Workbench) -> None:
        self.bench, self.current = bench, "select"
        self._on_click = {
            "select": self._select,
            "seed": self._seed,
            "example": self._example,
            "region": self._region,
            "vessel": self._vessel,
            "scale": self._scale,
            "join": self._join,
            "move": self._move,
            "add": self._add,
        }
        bench.viewer.mouse_drag_callbacks.append(self._on_press)

    def choose(self, tool: str) -> None:
        bench, self.current = self.bench, tool
        if bench.is_open:
            bench.session.sketch.clear()
            if tool == "region":  # a region is in the first frame's pixels
                bench.canvas.frame = 0
        bench.refresh()
        bench.said.emit(HINTS[tool], False)

    def click(self, x: float, y: float) -> None:
        with self.bench.reporting():
            self._on_click["select" if self.bench.work.is_busy else self.current](x, y)

    def go_to(self, track_id: int) -> None:
        """Select a track from the table, and show it where it is least certain."""
        if self.current == "join":
            self._join_with(track_id)
            return
        canvas, track = self.bench.canvas, self.bench.session.state.draft.by_id[track_id]
        canvas.session.selected, row = track_id, track.weakest_row
        canvas.frame = int(track.frames[row])
        canvas.bring_into_view(track.x[row], track.y[row])
        self.bench.refresh()

    def delete(self) -> None:
        track_id = self._selected()
        self._correct(partial(editing.delete_track, track_id=track_id), f"Deleted track {track_id}.", track_id)

    def split(self) -> None:
        track_id, frame, new_id = self._selected(), self.bench.canvas.frame, self.bench.session.state.draft.free_id
        edit = partial(editing.split_track, track_id=track_id, frame=frame, new_id=new_id)
        self._correct(edit, f"From frame {frame} on, track {track_id} is now track {new_id}.", track_id, select=new_id)

    def track_again(self) -> None:
        track_id, frame = self._selected(), self.bench.canvas.frame
        work = partial(self.bench.session.state.tracked_again, track_id, frame)
        self.choose("select")
        self.bench.change_slowly(work, f"Followed track {track_id} again from frame {frame}.")

    def clear_marks(self) -> None:
        state = self.bench.session.state
        self.bench.change(replace(state, seeds=(), examples=(), cell_type=None, region=None, vessel_outlines=()))

    def _on_press(self, viewer: Any, event: Any) -> Iterator[None]:
        start, place, button = np.array(event.pos), event.position, event.button
        yield
        while event.type == "mouse_move":
            yield
        if self.bench.is_open and button == LEFT_BUTTON and np.hypot(*(event.pos - start)) <= CLICK_SLACK_PX:
            self.click(*self.bench.canvas.pixel_at(place))

    def _select(self, x: float, y: float) -> None:
        self.bench.session.selected = self.bench.canvas.track_at(x, y)
        self.bench.refresh()

    def _seed(self, x: float, y: float) -> None:
        state = self.bench.session.state
        self.bench.change(
            replace(state, seeds=self._toggled(state.seeds, x, y), examples=(), cell_type=None), HINTS["seed"]
        )

    def _example(self, x: float, y: float) -> None:
        state = self.bench.session.state
        self.bench.change(replace(state, examples=self._toggled(state.examples, x, y), seeds=()), HINTS["example"])

    def _toggled(self, marks: tuple[Seed, ...], x: float, y: float) -> tuple[Seed, ...]:
        """Without the mark under the click or, if there is none, with a new one."""
        canvas = self.bench.canvas
        kept = tuple(
            mark
            for mark in marks
            if mark[2] != canvas.frame or np.hypot(mark[0] - x, mark[1] - y) > canvas.marker_px / 2
        )
        return kept if len(kept) < len(marks) else (*kept, self._seed_at(x, y))

    def _region(self, x: float, y: float) -> None:
        if region := self._closed_by(x, y):
            self.bench.change(
                replace(self.bench.session.state, region=region), "The next tracking keeps to this region."
            )

    def _vessel(self, x: float, y: float) -> None:
        state, later_views = self.bench.session.state, self.bench.session.field.views[1:]
        if later_views and self.bench.canvas.frame >= later_views[0].start:
            raise InputError("vessels are drawn in the first view: for this one, open just its frames with --frames")
        if outline := self._closed_by(x, y):
            drawn = replace(state, vessel_outlines=(*state.vessel_outlines, outline))
            self.bench.change(drawn, "The next tracking keeps to the vessels that are drawn.")

    def _closed_by(self, x: float, y: float) -> Region | None:
        """Add a corner to the sketch or, at its first corner again, give it as a polygon on the tissue."""
        session, canvas = self.bench.session, self.bench.canvas
        if len(session.sketch) < 3 or np.hypot(*np.subtract(session.sketch[0], (x, y))) > canvas.marker_px:
            session.sketch.append((x, y))
            self.bench.refresh()
            return None
        corners = session.field.to_tissue(np.array(session.sketch), np.full(len(session.sketch), canvas.frame))
        self.choose("select")
        return Region.polygon(corners)

    def _scale(self, x: float, y: float) -> None:
        bench, session = self.bench, self.bench.session
        session.sketch.append((x, y))
        bench.refresh()
        if len(session.sketch) < 2:
            return
        across, down = np.subtract(session.sketch[0], session.sketch[1])
        is_long_enough = np.hypot(across, down) >= SHORTEST_SCALE_LINE_PX
        length_um = dialogs.line_length_um(bench.window) if is_long_enough else None
        self.choose("select")
        if not is_long_enough:
            raise InputError("that line is too short to give a scale: click two ends that lie well apart")
        if length_um is not None:
            # One line gives one number, so pixels that are not square keep their shape.
            known_um = session.state.draft.blank.calibration.pixel_size_um
            width, height = known_um or (1.0, 1.0)
            factor = length_um / float(np.hypot(across * width, down * height))
            pixel_size = (factor * width, factor * height) if known_um else factor
            bench.change(session.state.calibrated(pixel_size=pixel_size), "The scale is set.")

    def _join(self, x: float, y: float) -> None:
        if (other_id := self.bench.canvas.track_at(x, y)) is not None:
            self._join_with(other_id)

    def _join_with(self, other_id: int) -> None:
        ids, by_id = (self._selected(), other_id), self.bench.session.state.draft.by_id
        kept_id = min(ids, key=lambda one: by_id[one].first)
        self.current = "select"
        try:
            edit = partial(editing.join_tracks, one_id=ids[0], other_id=other_id)
            self._correct(edit, "Joined tracks {} and {}.".format(*ids), *ids, select=kept_id)
        finally:
            self.bench.changed.emit()

    def _move(self, x: float, y: float) -> None:
        track_id, frame = self._selected(), self.bench.canvas.frame
        edit = partial(editing.move_point, track_id=track_id, frame=frame, x=x, y=y)
        self._correct(edit, f"Moved track {track_id} in frame {frame}. Track again follows it on from here.", track_id)

    def _add(self, x: float, y: float) -> None:
        state, seed = self.bench.session.state, self._seed_at(x, y)
        self.choose("select")
        self.bench.change_slowly(partial(state.with_missed, seed), f"Added track {state.draft.free_id}.")

    def _seed_at(self, x: float, y: float) -> Seed:
        if not self.bench.session.field.contains(np.array([x, y])):
            raise InputError("that click lies outside the frame: click on the picture")
        return x, y, self.bench.canvas.frame

    def _selected(self) -> int:
        if self.bench.session.selected is None:
            raise InputError("no track is selected: click one on the picture or in the table")
        return self.bench.session.selected

    def _correct(
        self, edit: Callable[[Tracks], Tracks], message: str, *track_ids: int, select: int | None = None
    ) -> None:
        session = self.bench.session
        state = session.state.corrected(edit, *track_ids)
        if select is not None:
            session.selected = select
        self.bench.change(state, message)
