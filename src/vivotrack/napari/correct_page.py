"""The panel's second page."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel

from vivotrack.editing import Draft
from vivotrack.measures.cells import CellMeasures
from vivotrack.measures.result import Measures
from vivotrack.napari.controls import Page, plain_label
from vivotrack.napari.measure_page import listed
from vivotrack.napari.table import TrackTable
from vivotrack.napari.workbench import Workbench

MEASURED_COLUMNS = ("class", "velocity_", "displacement_max_")  # the starts of their names, which end in a unit


class CorrectPage(Page):
    """The table of tracks, the corrections, and the chief measures."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        corrections, self.table, self.headlines = self.tools.corrections, TrackTable(), plain_label()
        self.legend = QLabel()
        self.legend.setWordWrap(True)
        self.table.chosen.connect(self._go_to)
        self._on_selected = [
            self.button("Delete", "Delete the selected track.", corrections.delete),
            self.button("Split here", "Start a new track in this frame.", corrections.split),
            self.tool_button("Join to…", "Join the selected track to the next that you click.", "join"),
            self.tool_button("Move point", "Click where the target really is in this frame.", "move"),
            self.button(
                "Track again", "Follow the target afresh from its point in this frame.", corrections.track_again
            ),
        ]
        self._add = self.tool_button("Add missed", "Click a target that has no track.", "add")
        self._choose_vessel = self.tool_button("Choose vessel", "Click the vessel to report.", "choose vessel")
        for button in (*self._on_selected, self._add, self._choose_vessel):
            button.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # so that the arrow keys go on stepping
        self.column.addWidget(self.table, stretch=1)
        self.column.addWidget(self.legend)
        self.add_row(*self._on_selected[:3])
        self.add_row(*self._on_selected[3:], self._add)
        self.add_row(self._choose_vessel)
        self.column.addWidget(self.headlines)
        self._shown: tuple[Draft | None, Measures | None] = (None, None)

    def refresh(self) -> None:
        super().refresh()
        bench, measures = self.bench, self.bench.measures
        session = bench.session if bench.is_open else None
        draft, selected = (session.state.draft, session.selected) if session else (None, None)
        can_edit = session is not None and session.state.has_result and not bench.work.is_busy
        self._add.setEnabled(can_edit)
        self._choose_vessel.setEnabled(can_edit)
        self._choose_vessel.setVisible(isinstance(measures, CellMeasures) and len(measures.sites) > 1)
        legend = session.appearance.legend if session else {}
        self.legend.setText(
            " &nbsp; ".join(f'<font color="{tint}">●</font>&nbsp;{name}' for name, tint in legend.items())
        )
        for button in self._on_selected:
            button.setEnabled(can_edit and selected is not None)
        if self._shown != (draft, measures):
            self._shown = draft, measures
            table = None if measures is None else measures.table.drop_duplicates("track_id").set_index("track_id")
            self.table.show_tracks(
                draft, None if table is None else table.loc[:, table.columns.str.startswith(MEASURED_COLUMNS)]
            )
            self.headlines.setText("" if measures is None else listed(measures, measures.headlines))
        self.table.highlight(selected)

    def _go_to(self, track_id: int) -> None:
        with self.bench.reporting():
            self.tools.take_from_table(track_id)
