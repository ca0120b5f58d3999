"""Tracks drawn by formula, for the tests of measures, results folders and reports."""

import numpy as np
import pandas as pd

from vivotrack.core.calibration import Calibration
from vivotrack.core.field import FieldOfView, Vessel, View
from vivotrack.core.tracks import Tracks

FPS = 30


def cell(track_id, speed, start_s=0.0, stop_s=40.0, x=0.0, y=20.0, length=200):
    """A cell that moves to the right at a steady speed, until it leaves the field. One pixel is one micrometre."""
    frames = np.arange(round(start_s * FPS), round(stop_s * FPS))
    table = pd.DataFrame({"track_id": track_id, "frame": frames, "x": x + speed * (frames / FPS - start_s), "y": y})
    return table[table.x < length]


def venule(*cells, seconds=40, length=200, jitter=0.0, seed=0, pixel=(1.0, 1.0), fps=FPS, **field):
    """Tracks in a straight vessel, 30 px wide."""
    table = pd.concat(cells, ignore_index=True) if cells else cell(0, 0, stop_s=0)
    table[["x", "y"]] += np.random.default_rng(seed).normal(0, jitter, (len(table), 2))
    walls = np.array([[[0, y], [length, y]] for y in (5, 35)], float)
    count, vessel = round(seconds * FPS), field.pop("vessel", Vessel(walls))
    view = FieldOfView(length, 40, count, **{"views": (View(0, count, (vessel,) if vessel else ()),)} | field)
    return Tracks(table, Calibration(pixel_size_um=pixel, fps=fps), view)


def moving_points(positions, fps=25, **calibration):
    """Tracks from `(T, N)` complex positions."""
    frames, ids = np.indices(positions.shape).reshape(2, -1)
    table = pd.DataFrame({"track_id": ids, "frame": frames, "x": positions.real.ravel(), "y": positions.imag.ravel()})
    return Tracks(table, Calibration(fps=fps, **calibration))
