"""The plugin's dock widget."""

from pathlib import Path

from napari import Viewer
from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices, QKeySequence
from qtpy.QtWidgets import QProgressBar, QTabWidget

from vivotrack.analysis.pipeline import REPORT
from vivotrack.napari import dialogs
from vivotrack.napari.controls import Page, plain_label, scrolling
from vivotrack.napari.correct_page import CorrectPage
from vivotrack.napari.measure_page import MeasurePage
from vivotrack.napari.track_page import TrackPage
from vivotrack.napari.workbench import Workbench

WIDTH_PX = 470
WELCOME = "Open a video or a results folder, or drop one on the window."
STYLE = """
QPushButton:checked, QTableView::item:selected { background: #1f6fb5; color: white; }
QLabel[complaint=true] { color: #f2694f; }
"""


class Panel(Page):
    """Open, track, correct, measure and save."""

    def __init__(self, napari_viewer: Viewer) -> None:
        bench = Workbench.of(napari_viewer)
        super().__init__(bench)
        self.setMinimumWidth(WIDTH_PX)
        self.setStyleSheet(STYLE)
        self.title, self.message, self.progress = plain_label(), plain_label(), QProgressBar()
        self.track, self.correct, self.measure = TrackPage(bench), CorrectPage(bench), MeasurePage(bench)
        self.tabs = QTabWidget()
        self.tabs.addTab(scrolling(self.track), "Track")
        self.tabs.addTab(self.correct, "Correct")
        self.tabs.addTab(scrolling(self.measure), "Measures")
        self.find_video = self.button("Find the video…", "Show the video that the tracks are from.", self._find_video)
        self.cancel = self.button("Cancel", "Stop, and keep things as they were.", bench.work.cancel)
        self.undo = self.button("Undo", "Take back the last change.", bench.undo)
        self.redo = self.button("Redo", "Make it again.", bench.redo)
        self.save = self.button("Save", "Write the results folder and its report.", bench.save)
        self.save_as = self.button("Save as…", "Write them to another folder.", lambda: bench.save(elsewhere=True))
        self.report = self.button("Report", "Open the saved report in the browser.", self._open_report)
        self.undo.setShortcut(QKeySequence("Ctrl+Z"))
        self.redo.setShortcut(QKeySequence("Ctrl+Shift+Z"))

        self.add_row(
            self.button("Open video…", "Open a video file.", lambda: self._open(dialogs.video_to_open(self))),
            self.button("Open folder…", "Open results, or frames.", lambda: self._open(dialogs.folder_to_open(self))),
            self.find_video,
        )
        self.column.addWidget(self.title)
        self.column.addWidget(self.tabs, stretch=1)
        self.column.addWidget(self.message)
        self.add_row(self.progress, self.cancel)
        self.add_row(self.undo, self.redo, self.save, self.save_as, self.report)

        self._shown_result: object = None
        bench.changed.connect(self.refresh)
        bench.measured.connect(self.refresh)
        bench.said.connect(self._say)
        bench.work.progressed.connect(self._show_progress)
        self.tabs.tabBarClicked.connect(lambda _: self.tools.choose("select"))
        self.refresh()

    def refresh(self) -> None:
        bench, is_busy = self.bench, self.bench.work.is_busy
        session = bench.session if bench.is_open else None
        idle = None if is_busy else session
        self.undo.setEnabled(idle is not None and (idle.can_undo or bool(idle.sketch)))
        self.redo.setEnabled(idle is not None and idle.can_redo)
        for button in (self.save, self.save_as):
            button.setEnabled(idle is not None and idle.state.has_result)
        self.report.setEnabled(idle is not None and idle.folder is not None and not idle.is_unsaved)
        self.find_video.setVisible(session is not None and session.state.video is None)
        for widget in (self.progress, self.cancel):
            widget.setVisible(is_busy)
        if session is None:
            self.title.setText(WELCOME)
        else:
            count = f": {len(session.state.draft.by_id)} tracks" if session.state.has_result else ""
            self.title.setText(f"{bench.canvas.image.name}{count}{', not saved' if session.is_unsaved else ''}")
            if (result := session.state.uncorrected.by_id) is not self._shown_result:
                self._shown_result = result
                self.tabs.setCurrentIndex(int(session.state.has_result))  # on to Correct, once there are tracks
                self.correct.table.setFocus()
        for page in (self.track, self.correct, self.measure):
            page.refresh()

    def _open(self, path: Path | None) -> None:
        if path is not None:
            self.bench.open(path)

    def _find_video(self) -> None:
        if (video := dialogs.video_to_open(self)) is not None:
            self.bench.open(self.bench.session.path, video)

    def _open_report(self) -> None:
        if (folder := self.bench.session.folder) is not None:
            QDesktopServices.openUrl(QUrl.fromLocalFile(folder / REPORT))

    def _say(self, text: str, is_complaint: bool) -> None:
        self.message.setText(text)
        self.message.setProperty("complaint", is_complaint)
        self.message.style().polish(self.message)

    def _show_progress(self, stage: str, done: int, total: int) -> None:
        self.progress.setFormat(f"{stage} %p%")
        self.progress.setRange(0, total)
        self.progress.setValue(done)
