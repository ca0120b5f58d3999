"""Every question that the plugin asks. Each gives None if the user cancels."""

from pathlib import Path
from typing import Literal

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog, QInputDialog, QMessageBox, QWidget

Button = QMessageBox.StandardButton


def video_to_open(parent: QWidget) -> Path | None:
    name, _ = QFileDialog.getOpenFileName(parent, "Open a video")
    return Path(name) if name else None


def folder_to_open(parent: QWidget) -> Path | None:
    name = QFileDialog.getExistingDirectory(parent, "Open a results folder, or a folder of frames")
    return Path(name) if name else None


def folder_to_save(parent: QWidget, suggestion: Path) -> Path | None:
    no_question = QFileDialog.Option.DontConfirmOverwrite  # `may_replace` asks
    name, _ = QFileDialog.getSaveFileName(parent, "Name the results folder", str(suggestion), options=no_question)
    return Path(name) if name else None


def may_replace(parent: QWidget, folder: Path) -> bool:
    return _ask(parent, f"{folder.name} holds an earlier result. Replace it?", Button.No, Button.Yes) == Button.Yes


def about_unsaved(parent: QWidget, name: str) -> Literal["save", "discard"] | None:
    answer = _ask(parent, f"The tracks of {name} have unsaved changes.", Button.Save, Button.Discard, Button.Cancel)
    return "save" if answer == Button.Save else "discard" if answer == Button.Discard else None


def line_length_um(parent: QWidget) -> float | None:
    length, agreed = QInputDialog.getDouble(parent, "Set the scale", "The line's length in µm:", 100, 0.001, 1e7, 3)
    return length if agreed else None


def _ask(parent: QWidget, text: str, default: Button, *others: Button) -> int:
    box = QMessageBox(QMessageBox.Icon.Question, "vivotrack", text, Button.NoButton, parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    for button in (default, *others):
        box.addButton(button)
    box.setDefaultButton(default)
    return box.exec()
