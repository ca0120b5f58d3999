"""What the user marks on the picture before tracking: targets, examples, outlines and the scale."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from vivotrack.core.errors import InputError
from vivotrack.core.region import Region
from vivotrack.measures.cells import CellMeasures
from vivotrack.napari import dialogs
from vivotrack.napari.state import Seed
from vivotrack.napari.workbench import Workbench

SHORTEST_SCALE_LINE_PX = 5


class Marking:
    """Each tool takes a click's `x, y`, and calls `put_down` once its work is done."""

    def __init__(self, bench: Workbench, put_down: Callable[[], None]) -> None:
        self.bench, self.put_down = bench, put_down

    def clear(self) -> None:
        state = replace(self.bench.session.state, seeds=(), examples=(), cell_type=None)
        self.bench.change(replace(state, region=None, vessel_outlines=(), outlines=()))

    def seed(self, x: float, y: float) -> None:
        state = self.bench.session.state
        self.bench.change(replace(state, seeds=self._toggled(state.seeds, x, y), examples=(), cell_type=None), None)

    def example(self, x: float, y: float) -> None:
        state = self.bench.session.state
        self.bench.change(replace(state, examples=self._toggled(state.examples, x, y), seeds=()), None)

    def region(self, x: float, y: float) -> None:
        if region := self._closed_by(x, y):
            self.bench.change(
                replace(self.bench.session.state, region=region), "The next tracking keeps to this region."
            )

    def vessel(self, x: float, y: float) -> None:
        state, later_views = self.bench.session.state, self.bench.session.field.views[1:]
        if later_views and self.bench.canvas.frame >= later_views[0].start:
            raise InputError("vessels are drawn in the first view: for this one, open just its frames with --frames")
        if outline := self._closed_by(x, y):
            drawn = replace(state, vessel_outlines=(*state.vessel_outlines, outline))
            self.bench.change(drawn, "The next tracking keeps to the vessels that are drawn.")

    def margin(self, x: float, y: float) -> None:
        if self.bench.canvas.frame != 0:
            raise InputError("a margin is drawn in the first frame: go back to it, or start later with --frames")
        if outline := self._closed_by(x, y):
            self._add_margin(outline)

    def box(self, x: float, y: float) -> None:
        if self.bench.canvas.frame != 0:
            raise InputError("a box is drawn in the first frame: go back to it, or start later with --frames")
        if (ends := self._two_ends(x, y)) is not None:
            self.put_down()
            (left, top), (right, bottom) = ends
            self._add_margin(Region.polygon([(left, top), (right, top), (right, bottom), (left, bottom)]))

    def choose_vessel(self, x: float, y: float) -> None:
        """Make the headline numbers those of the vessel that is clicked."""
        state, measures, frame = self.bench.session.state, self.bench.measures, self.bench.canvas.frame
        place = self.bench.session.field.to_tissue(np.array([[x, y]]), np.array([frame]))
        depths_px = {
            number: vessel.depth_px(place, frame)[0]
            for number, site in enumerate(measures.sites if isinstance(measures, CellMeasures) else (), 1)
            for vessel in (site.field.vessels_in(frame) if site.field else ())
        }
        if max(depths_px.values(), default=-1) < 0:
            raise InputError("there is no vessel there: click between the walls of one that was found or drawn")
        number = max(depths_px, key=depths_px.__getitem__)
        self.put_down()
        chosen = replace(state, run=state.run.redefined({"chosen_vessel": number}))
        self.bench.change(chosen, f"The headline numbers are now those of vessel {number}.")

    def scale(self, x: float, y: float) -> None:
        bench, session = self.bench, self.bench.session
        if (ends := self._two_ends(x, y)) is None:
            return
        across, down = np.subtract(ends[0], ends[1])
        is_long_enough = np.hypot(across, down) >= SHORTEST_SCALE_LINE_PX
        length_um = dialogs.line_length_um(bench.window) if is_long_enough else None
        self.put_down()
        if not is_long_enough:
            raise InputError("that line is too short to give a scale: click two ends that lie well apart")
        if length_um is not None:
            # One line gives one number, so pixels that are not square keep their shape.
            known_um = session.state.draft.blank.calibration.pixel_size_um
            width, height = known_um or (1.0, 1.0)
            factor = length_um / float(np.hypot(across * width, down * height))
            pixel_size = (factor * width, factor * height) if known_um else factor
            bench.change(session.state.calibrated(pixel_size=pixel_size), "The scale is set.")

    def _add_margin(self, outline: Region) -> None:
        state = self.bench.session.state
        self.bench.change(
            replace(state, outlines=(*state.outlines, outline)), "The next tracking follows this outline."
        )

    def _two_ends(self, x: float, y: float) -> list[tuple[float, float]] | None:
        """Add a point to the sketch, and give both once there are two."""
        (sketch := self.bench.session.sketch).append((x, y))
        self.bench.refresh()
        return list(sketch) if len(sketch) == 2 else None

    def _toggled(self, marks: tuple[Seed, ...], x: float, y: float) -> tuple[Seed, ...]:
        """Without the mark under the click or, if there is none, with a new one."""
        canvas = self.bench.canvas
        kept = tuple(
            mark
            for mark in marks
            if mark[2] != canvas.frame or np.hypot(mark[0] - x, mark[1] - y) > canvas.marker_px / 2
        )
        return kept if len(kept) < len(marks) else (*kept, self.bench.canvas.seed_at(x, y))

    def _closed_by(self, x: float, y: float) -> Region | None:
        """Add a corner to the sketch or, at its first corner again, give it as a polygon on the tissue."""
        session, canvas = self.bench.session, self.bench.canvas
        if len(session.sketch) < 3 or np.hypot(*np.subtract(session.sketch[0], (x, y))) > canvas.marker_px:
            session.sketch.append((x, y))
            self.bench.refresh()
            return None
        corners = session.field.to_tissue(np.array(session.sketch), np.full(len(session.sketch), canvas.frame))
        self.put_down()
        return Region.polygon(corners)
