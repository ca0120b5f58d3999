"""The sortable list of tracks."""

import numpy as np
import pandas as pd
from qtpy.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, Signal
from qtpy.QtGui import QKeyEvent
from qtpy.QtWidgets import QTableView

from vivotrack.editing import Draft
from vivotrack.measures.result import format_number

OWN_COLUMNS = ["track", "certainty", "first", "last", "edited"]
TITLE_MARGIN_PX = 18
CLASS_WIDTH_PX = 72
ROW_HEIGHT_PX = 20
_Index = QModelIndex | QPersistentModelIndex
_ROOT = QModelIndex()


class _Rows(QAbstractTableModel):
    """Qt asks only for the cells in view, so a long table costs nothing to show."""

    def __init__(self) -> None:
        super().__init__()
        self.frame = pd.DataFrame(columns=OWN_COLUMNS)
        self.cells: list[list[object]] = []
        self.sorted_by, self.rising = "certainty", True

    def rowCount(self, parent: _Index = _ROOT) -> int:
        return len(self.cells)

    def columnCount(self, parent: _Index = _ROOT) -> int:
        return len(self.frame.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> str | None:
        is_title = orientation == Qt.Orientation.Horizontal and role == Qt.ItemDataRole.DisplayRole
        return self.frame.columns[section] if is_title else None

    def data(self, index: _Index, role: int = 0) -> str | None:
        if role != Qt.ItemDataRole.DisplayRole or pd.isna(value := self.cells[index.row()][index.column()]):
            return None
        return format_number(value) if isinstance(value, float) else str(value)

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self.sorted_by, self.rising = self.frame.columns[column], order == Qt.SortOrder.AscendingOrder
        self.show(self.frame)

    def show(self, frame: pd.DataFrame) -> None:
        self.beginResetModel()
        column = self.sorted_by if self.sorted_by in frame else "certainty"
        self.frame = frame.sort_values([column, "track"], ascending=self.rising)
        self.cells = self.frame.to_numpy(object).tolist()
        self.endResetModel()


class TrackTable(QTableView):
    """One row per track, least certain first. `chosen` gives the id of the row that the user goes to."""

    chosen = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.rows = _Rows()
        self._selected: int | None = None
        self.setModel(self.rows)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(ROW_HEIGHT_PX)
        self.horizontalHeader().setSortIndicator(OWN_COLUMNS.index("certainty"), Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        self.rows.modelReset.connect(lambda: self.highlight(self._selected))
        self.selectionModel().selectionChanged.connect(self._announce)

    def show_tracks(self, draft: Draft | None, measured: pd.DataFrame | None) -> None:
        """List the draft's tracks, with any columns of `measured`, which is indexed by track id."""
        rows = [
            (number, track.certainty, track.first, track.last, "yes" if track.edited else "")
            for number, track in (draft.by_id if draft else {}).items()
        ]
        frame = pd.DataFrame(rows, columns=OWN_COLUMNS)
        self.rows.show(frame if measured is None else frame.join(measured, on="track"))
        for column, title in enumerate(self.rows.frame.columns):
            width = self.fontMetrics().horizontalAdvance(title) + TITLE_MARGIN_PX
            self.setColumnWidth(column, CLASS_WIDTH_PX if title == "class" else width)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Left, Qt.Key.Key_Right):
            event.ignore()  # napari steps through the frames with these
        else:
            super().keyPressEvent(event)

    def highlight(self, track_id: int | None) -> None:
        """Mark a track's row without announcing it."""
        self._selected = track_id
        if len(found := np.flatnonzero(self.rows.frame.track == track_id)):
            self.selectRow(int(found[0]))
        else:
            self.clearSelection()

    def _announce(self) -> None:
        for index in self.selectionModel().selectedRows():
            if (track_id := int(self.rows.frame.track.iloc[index.row()])) != self._selected:
                self._selected = track_id
                self.chosen.emit(track_id)
