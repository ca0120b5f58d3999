"""What a click on the picture does."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Self

import numpy as np
from qtpy.QtCore import QObject

from vivotrack.napari.corrections import Corrections
from vivotrack.napari.marking import Marking
from vivotrack.napari.workbench import Workbench

CLICK_SLACK_PX = 4  # on the screen; a press that moves farther is a drag, which pans
LEFT_BUTTON = 1
IN_FIRST_FRAME = ("region", "margin", "box")

HINTS = {
    "select": "",
    "seed": "Click each target, in any frame. Click a mark again to take it away.",
    "example": "Click every wanted cell in this frame, and in a few more if it has under twenty.",
    "region": "Click the region's corners, then the first corner again.",
    "vessel": "Click along one wall and back along the other, then the first corner again.",
    "choose vessel": "Click inside the vessel whose numbers you want.",
    "margin": "Click along the margin, then its first corner again.",
    "box": "Click two opposite corners of the box.",
    "scale": "Click both ends of something whose length you know.",
    "join": "Go to a frame that shows the other track, and click it there or in the table.",
    "move": "Click where the selected target really is, in as many frames as you like.",
    "add": "Click the target that was missed.",
}


class Tools(QObject):
    """One tool is in hand at a time. Dragging always pans."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.bench, self.current = bench, "select"
        put_down = partial(self.choose, "select")
        self.marking, self.corrections = Marking(bench, put_down), Corrections(bench, put_down)
        self._on_click = {
            "select": self._select,
            "seed": self.marking.seed,
            "example": self.marking.example,
            "region": self.marking.region,
            "vessel": self.marking.vessel,
            "choose vessel": self.marking.choose_vessel,
            "margin": self.marking.margin,
            "box": self.marking.box,
            "scale": self.marking.scale,
            "join": self.corrections.join,
            "move": self.corrections.move,
            "add": self.corrections.add,
        }
        bench.opened.connect(put_down)
        bench.viewer.mouse_drag_callbacks.append(self._on_press)

    @classmethod
    def of(cls, bench: Workbench) -> Self:
        return bench.findChild(cls) or cls(bench)

    def choose(self, tool: str) -> None:
        bench, self.current = self.bench, tool
        if bench.is_open:
            bench.session.sketch.clear()
            if tool in IN_FIRST_FRAME:
                bench.canvas.frame = 0
        bench.refresh()
        bench.said.emit(HINTS[tool], False)

    def click(self, x: float, y: float) -> None:
        with self.bench.reporting():
            self._on_click["select" if self.bench.work.is_busy else self.current](x, y)

    def take_from_table(self, track_id: int) -> None:
        if self.current == "join":
            self.corrections.join_with(track_id)
        else:
            self.bench.go_to(track_id)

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
