"""The panel's first page."""

from functools import partial
from pathlib import Path
from typing import Any, cast

from pydantic import Field, NonNegativeInt, PositiveFloat
from qtpy.QtWidgets import QComboBox, QFormLayout
from superqt import QCollapsible

from vivotrack.analysis.run import METHODS, Job
from vivotrack.core.errors import InputError
from vivotrack.core.settings import Settings
from vivotrack.napari.controls import Page, plain_label
from vivotrack.napari.forms import Form
from vivotrack.napari.state import State
from vivotrack.napari.workbench import Workbench


class _Scale(Settings):
    pixel_width_um: PositiveFloat | None = Field(None, description="Micrometres per pixel, across.")
    pixel_height_um: PositiveFloat | None = Field(None, description="The same down, if pixels are not square.")
    fps: PositiveFloat | None = Field(None, description="Frames per second at which the video was recorded.")


class _Part(Settings):
    channel: str | None = Field(None, description="The channel's name, or its number from 0.")
    series: str | None = Field(None, description="The series' name, or its number from 0.")
    z: NonNegativeInt | None = Field(None, description="The Z plane, from 0, instead of the maximum over planes.")


class TrackPage(Page):
    """Set the scale, mark targets or a region, choose a method and run it."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.scale, self.part = Form(_Scale()), Form(_Part())
        self.scale.changed.connect(self.guarded(self._calibrate))
        self.part.changed.connect(self.guarded(self._choose_part))
        self.column.addWidget(self.scale)
        self.add_row(self.tool_button("Set the scale from a line", "Click both ends of a known length.", "scale"))
        self._add_folded("Channel, series and plane", self.part)
        self.job, self.method = QComboBox(), QComboBox()
        choices = QFormLayout()
        choices.addRow("follow", self.job)
        choices.addRow("method", self.method)
        self.column.addLayout(choices)
        self.settings: Form[Any] = Form(METHODS["cells"].choose())
        self._add_folded("Method's settings", self.settings)
        self.add_row(
            self.tool_button("Click targets", "Follow only the targets that you click.", "seed"),
            self.tool_button("Draw region", "Look for targets only here.", "region"),
            self.button("Clear", "Take away all that you have marked and drawn.", self.tools.marking.clear),
        )
        self._for_job = {
            "cells": (
                self.tool_button("Mark examples", "Mark every wanted cell in a frame, to follow its kind.", "example"),
                self.tool_button("Draw vessel", "Outline one unbranched stretch, in place of those found.", "vessel"),
            ),
            "tissue": (
                self.tool_button("Draw margin", "Outline a part of the tissue, to be followed.", "margin"),
                self.tool_button("Draw box", "The same with two clicks.", "box"),
            ),
        }
        self.add_row(*self._for_job["cells"], *self._for_job["tissue"])
        self.plan = plain_label()
        self.column.addWidget(self.plan)
        self.add_row(self.button("Track", "Track in the background. Undo brings the present tracks back.", self._track))
        self.column.addStretch()
        self.job.currentTextChanged.connect(self._list_methods)
        self.method.textActivated.connect(self._show_method)
        self.job.addItems(list(METHODS))
        self._shown_run: object = None

    def refresh(self) -> None:
        super().refresh()
        self.setEnabled(self.bench.is_open and not self.bench.work.is_busy)
        if not self.bench.is_open:
            return
        state = self.bench.session.state
        self.plan.setText(_plan_of(state))
        if state.run is self._shown_run:
            return
        self._shown_run, calibration, options = state.run, state.draft.blank.calibration, state.run.video_options
        width, height = calibration.pixel_size_um or (None, None)
        self.scale.show_settings(
            _Scale(pixel_width_um=width, pixel_height_um=None if height == width else height, fps=calibration.fps)
        )
        names = {name: str(value) for name, value in options if name in _Part.model_fields and value is not None}
        self.part.show_settings(_Part(**names))
        if (tracker := state.run.tracker()) is not None:
            self.job.setCurrentText(state.run.job)
            self.method.setCurrentText(tracker.name)
            self.settings.show_settings(tracker)

    def _add_folded(self, title: str, form: Form[Any]) -> None:
        fold = QCollapsible(title)
        fold.addWidget(form)
        self.column.addWidget(fold)

    def _list_methods(self, job: str) -> None:
        for name, buttons in self._for_job.items():
            for button in buttons:
                button.setVisible(name == job)
        self.method.clear()
        self.method.addItems(list(METHODS[job]))
        self._show_method(self.method.currentText())

    def _show_method(self, name: str) -> None:
        self.settings.show_settings(METHODS[self.job.currentText()].choose(name))

    def _calibrate(self) -> None:
        shown, state = self.scale.shown, self.bench.session.state
        try:
            typed = self.scale.settings()
        finally:
            self.scale.show_settings(shown)  # so that a value that is refused does not seem to be in use
        if typed.fps is not None and typed.fps != shown.fps:
            self.bench.change(state.calibrated(fps=typed.fps))
        elif typed.pixel_width_um is not None and typed.fps == shown.fps:
            size = typed.pixel_width_um, typed.pixel_height_um or typed.pixel_width_um
            self.bench.change(state.calibrated(pixel_size=size))
        else:
            raise InputError("the pixel width and the rate cannot be left empty: type a number, or press Undo")

    def _choose_part(self) -> None:
        video = self.bench.session.state.video_for("choosing a channel")
        self.bench.open(cast(Path, video.path), options=video.options.model_dump() | self.part.settings().model_dump())

    def _track(self) -> None:
        work = partial(self.bench.session.state.tracked, cast(Job, self.job.currentText()), self.settings.settings())
        self.tools.choose("select")
        self.bench.change_slowly(work, "Look through the tracks: the least certain come first.")


def _plan_of(state: State) -> str:
    """What the next tracking will follow."""
    if state.seeds:
        return f"Targets clicked: {len(state.seeds)}. Only these are followed."
    if state.examples:
        return f"Examples marked: {len(state.examples)}. Every cell like them is followed."
    if state.cell_type:
        return f"Every cell of the type {state.cell_type} is followed."
    return f"With no clicks, every target {'in the region' if state.region else 'that is found'} is followed."
