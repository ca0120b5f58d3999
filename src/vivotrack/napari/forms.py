"""A form for any `Settings` model, made from its fields."""

from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QCheckBox, QComboBox, QFormLayout, QLineEdit, QWidget

from vivotrack.core.settings import Settings

Editor = QCheckBox | QComboBox | QLineEdit


class Form[Model: Settings](QWidget):
    """One row per field, named as on the command line. Numbers are typed, so that the model alone checks them."""

    changed = Signal()

    def __init__(self, settings: Model) -> None:
        super().__init__()
        self.shown = settings
        self.editors: dict[str, Editor] = {}
        self._rows = QFormLayout(self)
        self._rows.setContentsMargins(0, 0, 0, 0)
        self.show_settings(settings)

    def show_settings(self, settings: Model) -> None:
        """Fill the form in, with new rows if the settings are of another model."""
        if not self.editors or type(settings) is not type(self.shown):
            self._lay_out(type(settings).model_fields)
        self.shown = settings
        for name, editor in self.editors.items():
            _show(editor, getattr(settings, name))

    def settings(self) -> Model:
        """What the form holds. A box left empty means the default."""
        values = {name: _value_of(editor) for name, editor in self.editors.items()}
        values = dict(self.shown) | values  # what has no row is kept
        return type(self.shown)(**{name: value for name, value in values.items() if value != ""})

    def _lay_out(self, fields: dict[str, FieldInfo]) -> None:
        while self._rows.rowCount():
            self._rows.removeRow(0)
        typed = {name: one for name, one in fields.items() if one.repr and get_origin(one.annotation) is not tuple}
        self.editors = {name: self._editor(field) for name, field in typed.items()}
        for name, editor in self.editors.items():
            self._rows.addRow(name.replace("_", " "), editor)
            for part in (editor, self._rows.labelForField(editor)):
                part.setToolTip(fields[name].description or "")

    def _editor(self, field: FieldInfo) -> Editor:
        if field.annotation is bool:
            box = QCheckBox()
            box.clicked.connect(self.changed)
            return box
        if get_origin(field.annotation) is Literal:
            choice = QComboBox()
            for option in get_args(field.annotation):
                choice.addItem(str(option), option)
            choice.activated.connect(self.changed)
            return choice
        line = QLineEdit()
        line.setPlaceholderText("not set" if field.default is None else str(field.default))
        line.editingFinished.connect(lambda: self._finish(line))
        return line

    def _finish(self, line: QLineEdit) -> None:
        if line.isModified():
            line.setModified(False)
            self.changed.emit()


def _show(editor: Editor, value: Any) -> None:
    if isinstance(editor, QCheckBox):
        editor.setChecked(value)
    elif isinstance(editor, QComboBox):
        editor.setCurrentText(str(value))
    elif not editor.isModified():  # else the user is typing in it
        editor.setText("" if value is None else str(value))


def _value_of(editor: Editor) -> Any:
    if isinstance(editor, QCheckBox):
        return editor.isChecked()
    return editor.currentData() if isinstance(editor, QComboBox) else editor.text().strip()
