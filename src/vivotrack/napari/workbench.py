"""Keeps one viewer's session, canvas and background work together. It outlives the panel, which may be closed."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Self

from napari import Viewer
from qtpy.QtCore import QEvent, QObject, QTimer, Signal

from vivotrack import analysis
from vivotrack.core.errors import InputError
from vivotrack.core.progress import Progress
from vivotrack.formats.tracks.folder import holds_results
from vivotrack.measures.result import Measures
from vivotrack.napari import dialogs
from vivotrack.napari.appearance import Appearance
from vivotrack.napari.background import Background
from vivotrack.napari.canvas import Canvas, remove_layers, session_of
from vivotrack.napari.session import Session
from vivotrack.napari.state import State

_REPAINT_S = 0.12


def _measured(state: State, progress: Progress) -> tuple[Measures, Appearance]:
    """The measures, once the window has had time to show the edit, and unless another edit has come meanwhile."""
    time.sleep(_REPAINT_S)
    progress("Measuring", 0, 1)
    measures = analysis.measure(state.run, tracks := state.draft.tracks())
    return measures, Appearance.of(tracks, measures)


class Workbench(QObject):
    """Opening, changing, measuring and saving.

    `opened` follows a change of session, `changed` any change of state or selection, and `measured` the arrival of
    `measures`. `said` carries a sentence for the user, and whether it is a complaint.
    """

    opened = Signal()
    changed = Signal()
    measured = Signal()
    said = Signal(str, bool)

    def __init__(self, viewer: Viewer) -> None:
        self.window = viewer.window.main_menu.parent()
        super().__init__(self.window)
        self.viewer = viewer
        self.measures: Measures | None = None
        self._canvas: Canvas | None = None
        self._measured_state: State | None = None
        self.work, self.measuring = Background(), Background()
        for background in (self.work, self.measuring):
            background.failed.connect(self._report)
        self.measuring.failed.connect(lambda _: self._take_measures(None, Appearance()))
        self.work.busy_changed.connect(self.changed)
        # A reader adds its layers one by one, so look only once it has finished.
        self._layers_settled = QTimer(self, singleShot=True, interval=0)
        self._layers_settled.timeout.connect(self._follow_layers)
        viewer.layers.events.inserted.connect(self._on_layers)
        viewer.layers.events.removed.connect(self._on_layers)
        viewer.dims.events.point.connect(self._on_step)
        viewer.canvas.events.size.connect(self._on_resize)
        self.window.installEventFilter(self)
        self._layers_settled.start()

    @classmethod
    def of(cls, viewer: Viewer) -> Self:
        viewer = getattr(viewer, "__wrapped__", viewer)  # plugins are handed a proxy, which slows every access
        return viewer.window.main_menu.parent().findChild(cls) or cls(viewer)

    @property
    def is_open(self) -> bool:
        return self._canvas is not None

    @property
    def canvas(self) -> Canvas:
        if self._canvas is None:
            raise InputError("nothing is open: open a video or a results folder first")
        return self._canvas

    @property
    def session(self) -> Session:
        return self.canvas.session

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Show a user's error in the panel."""
        try:
            yield
        except InputError as error:
            self._report(error)

    def open(self, path: Path, video: Path | None = None, options: dict[str, Any] | None = None) -> None:
        session = Session.open(path, video, options)
        self._once_saved(lambda: self.show(session))

    def show(self, session: Session | None) -> None:
        """Put this session in place of the present one, without asking."""
        self.work.abandon()
        self._canvas = None  # so that it is not drawn while the layers change
        remove_layers(self.viewer, but=session)
        self._canvas = None if session is None else Canvas(self.viewer, session)
        self.opened.emit()
        self.refresh()
        self.said.emit("", False)

    def go_to(self, track_id: int | None, frame: int | None = None) -> None:
        self.canvas.go_to(track_id, frame)
        self.refresh()

    def change(self, state: State, message: str | None = "") -> None:
        """With None for a message, the last one stays."""
        self.session.change(state)
        self.refresh()
        if message is not None:
            self.said.emit(message, False)

    def change_slowly(self, work: Callable[[Progress], State], message: str) -> None:
        """Work the next state out in the background. The panel allows no other change meanwhile."""
        self.said.emit("", False)
        self.work.start(work, lambda state: self.change(state, message))

    def undo(self) -> None:
        if self.session.sketch:
            self.session.sketch.pop()
        elif self.session.can_undo:
            self.session.undo()
        self.refresh()
        self.said.emit("", False)

    def redo(self) -> None:
        self.session.redo()
        self.refresh()

    def refresh(self) -> None:
        if self._canvas is not None:
            self._canvas.draw()
        self.changed.emit()
        self._measure()

    def save(self, elsewhere: bool = False, then: Callable[[], None] = lambda: None) -> None:
        """Write the results folder and its report. Only the tracks' own folder is replaced without a question."""
        session, state = self.session, self.session.state
        folder, overwrite = session.folder, True
        if folder is None or elsewhere:
            suggestion = session.path.with_name(f"{session.path.stem}-{state.run.job}")
            if (folder := dialogs.folder_to_save(self.window, suggestion)) is None:
                return
            if (overwrite := holds_results(folder)) and not dialogs.may_replace(self.window, folder):
                return

        def saved(result: analysis.Result) -> None:
            session.mark_saved(state, result.folder)
            self.changed.emit()
            self.said.emit(f"Saved to {result.folder.name}.", False)
            then()

        self.work.start(lambda progress: state.save(folder, overwrite, progress), saved)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Hold the window open while there are unsaved changes."""
        if event.type() != QEvent.Type.Close:
            return False
        # A script's `viewer.close()` has removed the layers by now, and is not asked.
        if self._canvas is not None and self._canvas.is_whole and self.session.is_unsaved:
            answer = dialogs.about_unsaved(self.window, self.canvas.image.name)
            if answer == "save":
                self.save(then=self.window.close)
            if answer != "discard":
                event.ignore()
                return True
        for background in (self.work, self.measuring):
            background.abandon()
        return False

    def _once_saved(self, then: Callable[[], None]) -> None:
        """Go on if nothing would be lost, or once the user has saved it or given it up."""
        if not self.is_open or not self.session.is_unsaved:
            then()
        elif (answer := dialogs.about_unsaved(self.window, self.canvas.image.name)) == "save":
            self.save(then=then)
        elif answer == "discard":
            then()

    def _on_layers(self) -> None:
        self._layers_settled.start()

    def _follow_layers(self) -> None:
        """Take up a session that the reader has opened, or close the one whose video the user has deleted."""
        canvas = self._canvas
        arrived = next(filter(None, map(session_of, self.viewer.layers)), None)
        if canvas is not None and arrived is canvas.session:
            if canvas.image in self.viewer.layers:
                canvas.restore()
                return
            arrived = None
        if canvas is None or not canvas.session.is_unsaved:
            if canvas or arrived:
                self.show(arrived)
        elif self.window.isVisible():
            remove_layers(self.viewer)  # the unsaved tracks come back until the user has answered
            canvas.restore()
            self._once_saved(lambda: self.show(arrived))

    def _on_step(self) -> None:
        if self._canvas is not None:
            self._canvas.draw()

    def _on_resize(self) -> None:
        if self._canvas is not None:
            self._canvas.keep_fitted()

    def _measure(self) -> None:
        state, last = self.session.state if self.is_open else None, self._measured_state
        if state and last and state.draft is last.draft and state.run is last.run:
            return
        self._measured_state = state
        if state is None or not state.has_result:
            self.measuring.abandon()
            self._take_measures(None, Appearance())
        else:
            self.measuring.start(partial(_measured, state), lambda found: self._take_measures(*found))

    def _take_measures(self, measures: Measures | None, appearance: Appearance) -> None:
        self.measures = measures
        if self._canvas is not None:
            self.session.appearance = appearance
            self._canvas.draw()
        self.measured.emit()

    def _report(self, error: Exception) -> None:
        if not isinstance(error, InputError):
            raise error
        self.said.emit(f"Not done: {error}.", True)
