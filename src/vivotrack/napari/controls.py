"""Small widgets that the panel's pages share."""

from collections.abc import Callable

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QHBoxLayout, QLabel, QPushButton, QScrollArea, QVBoxLayout, QWidget

from vivotrack.napari.tools import Tools
from vivotrack.napari.workbench import Workbench


class Page(QWidget):
    """A column of controls that act on a workbench, and show its state in `refresh`."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__()
        self.bench, self.tools, self.column = bench, Tools.of(bench), QVBoxLayout(self)
        self.column.setContentsMargins(4, 4, 4, 4)
        self._tool_buttons: dict[str, QPushButton] = {}

    def refresh(self) -> None:
        for tool, button in self._tool_buttons.items():
            button.setChecked(tool == self.tools.current)

    def add_row(self, *widgets: QWidget) -> None:
        row = QHBoxLayout()
        for widget in widgets:
            row.addWidget(widget)
        self.column.addLayout(row)

    def guarded(self, action: Callable[[], object]) -> Callable[..., None]:
        """The action as a slot, whose errors the panel shows."""

        def slot(*_: object) -> None:
            with self.bench.reporting():
                action()

        return slot

    def button(self, text: str, tip: str, action: Callable[[], object]) -> QPushButton:
        button = QPushButton(text)
        button.setToolTip(tip)
        button.clicked.connect(self.guarded(action))
        return button

    def tool_button(self, text: str, tip: str, tool: str) -> QPushButton:
        """A button that stays down while its tool is in hand."""
        tools = self.tools
        button = self.button(text, tip, lambda: tools.choose("select" if tools.current == tool else tool))
        button.setCheckable(True)
        self._tool_buttons[tool] = button
        return button


def plain_label(text: str = "") -> QLabel:
    """A label that wraps, and never takes a user's file name for markup."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    return label


def scrolling(widget: QWidget) -> QScrollArea:
    area = QScrollArea()
    area.setWidgetResizable(True)
    area.setWidget(widget)
    return area
