"""The panel's third page."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from vivotrack.measures.cells import CellMeasures
from vivotrack.measures.definitions import DEFINITIONS
from vivotrack.measures.result import Measures
from vivotrack.napari.controls import Page, plain_label
from vivotrack.napari.forms import Form
from vivotrack.napari.workbench import Workbench


class MeasurePage(Page):
    """Every measure, and the definitions behind them."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.values = plain_label()
        self.definitions: Form[Any] = Form(DEFINITIONS["cells"]())
        self.definitions.changed.connect(self.guarded(self._redefine))
        self.column.addWidget(self.values)
        self.column.addWidget(self.definitions)
        self.column.addStretch()

    def refresh(self) -> None:
        self.setEnabled(self.bench.is_open and not self.bench.work.is_busy)
        measures = self.bench.measures
        self.values.setText(
            "" if measures is None else "\n\n".join([listed(measures, measures.quantities), *measures.notes])
        )
        if self.bench.is_open:
            run = self.bench.session.state.run
            self.definitions.show_settings(DEFINITIONS[run.job](**run.definitions))

    def _redefine(self) -> None:
        state = self.bench.session.state
        self.bench.change(replace(state, run=state.run.redefined(self.definitions.settings().model_dump())))


def listed(measures: Measures, keys: Iterable[str]) -> str:
    lines = [f"{measures.quantities[key].label}: {measures.quantities[key]}" for key in keys]
    if isinstance(measures, CellMeasures) and len(measures.sites) > 1:
        lines += ["", *(f"{label}: {' | '.join(values)}" for label, *values in measures.side_by_side())]
    return "\n".join(lines)
