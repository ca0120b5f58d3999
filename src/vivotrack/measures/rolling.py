"""Each cell's rolling: its velocity, its pauses, and when it crossed the counting line."""

import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.core.field import FieldOfView
from vivotrack.measures import motion, stillness
from vivotrack.measures.axis import Axis
from vivotrack.measures.episodes import Episodes
from vivotrack.measures.recording import Recording
from vivotrack.measures.rules import ROUNDED_CLOCK, Rules
from vivotrack.measures.sightings import ratio
from vivotrack.measures.states import State


def rolling_columns(
    episodes: Episodes,
    axis: Axis,
    jitter: float,
    field: FieldOfView | None,
    recording: Recording,
    rules: Rules,
    line: float,
) -> dict[str, Array | pd.Series]:
    """Of cells.csv, over each cell's rolling episodes together."""
    cells, rows, rolls, unit = episodes.cells, episodes.rows, episodes.state == State.ROLLING, recording.time_unit
    first, last = motion.in_full_view(rows, field, recording, rules)
    whole_way = axis.advance(rows.position[first], rows.position[last]).real
    each = episodes.advance(axis).real, rows.elapsed, whole_way, rows.time[last] - rows.time[first]
    way, time, whole_way, whole_time, pause_count, paused = (
        episodes.per_cell(values, rolls) for values in (*each, *stillness.pauses(rows, jitter, rules))
    )
    # A stuck cell that slips a little has not rolled.
    least_way = np.minimum(2 * rules.diameter, rules.slowest_rolling * cells.elapsed)
    has_rolled = (time > 0) & ((way > least_way) | (episodes.per_cell(episodes.is_held) == 0))
    is_long = (whole_time >= ROUNDED_CLOCK * rules.shortest_track) & (whole_time > 0)
    is_timed = has_rolled & (is_long | (way >= axis.length / 2))
    velocity = np.where(is_long, ratio(whole_way, whole_time), ratio(way, time))  # a cut cell's centre is unsure
    start, end = (axis.coordinates(cells.position[ends]).real for ends in (cells.first, cells.last))
    crosses = has_rolled & (start < line) & (end >= line)
    arrests = episodes.per_cell(episodes.is_held & (episodes.previous_state == State.ROLLING))
    has_pauses = is_timed & (not recording.no_rate)  # a pause is defined in seconds
    return {
        f"rolling_velocity_{recording.velocity_unit}": np.where(is_timed, velocity, np.nan),
        f"rolling_duration_{unit}": np.where(is_timed, time, np.nan),
        "crossed_line": crosses,
        f"crossed_at_{unit}": motion.times_of_passing(cells, crosses, axis, line),
        "pause_count": pd.Series(pause_count, dtype="Int64").where(has_pauses),
        f"mean_pause_{unit}": np.where(has_pauses, ratio(paused, pause_count), np.nan),
        "time_paused_percent": np.where(has_pauses, 100 * ratio(paused, time), np.nan),
        "arrest_count": has_rolled * arrests.astype(int),
    }
