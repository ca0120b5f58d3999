"""The assay in bins of time, or step by step of an experiment."""

import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.core.errors import InputError
from vivotrack.measures.assay import diameters
from vivotrack.measures.cascade import emigrated_at, in_progress_at
from vivotrack.measures.classes import SiteMeasures
from vivotrack.measures.definitions import CellDefinitions
from vivotrack.measures.states import State

_USUAL_BINS_S, _USUAL_BINS, _MOST_BINS = (10, 20, 30, 60, 120, 300, 600, 1800, 3600), 12, 1000
_BEFORE = "baseline"
_COUNTS = ("adherent_at_end_count", "crawling_count", "transmigrating_count", "emigrated_count")


def time_course(site: SiteMeasures) -> pd.DataFrame:
    """A row for each bin. A measure that the whole clip cannot give is empty in every bin. It needs the frame rate."""
    recording, observed = site.recording, site.observed
    if recording.no_rate or not len(observed):
        return pd.DataFrame(columns=["step", "start_s", "stop_s", "observed_s"])
    edges, steps = _bins(observed[0, 0], observed[-1, 1], recording.interval, site.definitions)
    starts, stops = edges[:-1], edges[1:]
    seen_s = (
        (np.minimum(stops[:, None], observed[:, 1]) - np.maximum(starts[:, None], observed[:, 0])).clip(0).sum(axis=1)
    )
    table = pd.DataFrame({"step": steps, "start_s": starts, "stop_s": stops, "observed_s": seen_s})
    is_seen = seen_s > recording.interval / 2
    is_baseline = is_seen & (np.cumprod(steps == steps[0]) > 0 if site.definitions.steps else starts == starts[0])
    for key, values in _measures(site, edges, seen_s).items():
        is_known = key not in site.quantities or site.quantities[key].reason is None
        table[key] = column = pd.Series(values, dtype=float).where(is_seen & is_known)
        if key not in ("transmigrating_count", "remaining_percent"):
            known = column[is_baseline].dropna()
            baseline = np.average(known, weights=seen_s[known.index]) if len(known) else 0
            table[f"{key}_percent_of_baseline"] = 100 * column / (baseline or np.nan)
    return table.astype(dict.fromkeys(_COUNTS, "Int64"))


def _bins(start_s: float, stop_s: float, interval_s: float, definitions: CellDefinitions) -> tuple[Array, Array]:
    """Their edges, and the step that each belongs to. Bins begin anew with each step."""
    steps = [(start_s, _BEFORE * bool(definitions.steps)), *(definitions.steps or ())]
    begins = np.array([time_s for time_s, _ in steps]).clip(start_s, stop_s)
    usual_s = next((one for one in _USUAL_BINS_S if one >= max((stop_s - start_s) / _USUAL_BINS, interval_s)), None)
    bin_s = definitions.time_bin_s or (None if definitions.steps else usual_s) or stop_s - start_s
    if (stop_s - start_s) / bin_s > _MOST_BINS:
        raise InputError(f"bins of {bin_s:g} s make over {_MOST_BINS:,} rows of the time course: give longer ones")
    ends = np.append(begins[1:], stop_s) - interval_s / 2
    starts = [np.arange(begin, end, bin_s) for begin, end in zip(begins, ends, strict=True)]
    return np.concatenate([*starts, [stop_s]]), np.repeat([name for _, name in steps], [*map(len, starts)])


def _measures(site: SiteMeasures, edges: Array, seen_s: Array) -> dict[str, Array | list[float]]:
    """Events count in the bin in which they happen, and cells in their state at its last frame."""
    cells, episodes, recording = site.table, site.episodes, site.recording
    unit, moments = recording.velocity_unit, edges[1:] - recording.interval / 2
    present = [in_progress_at(episodes, time_s, recording) for time_s in moments]
    arrested_at_s = cells.arrested_at_s.to_numpy()[episodes.cell]
    is_timed = (episodes.state == State.ROLLING) & cells[f"rolling_velocity_{unit}"].notna().to_numpy()[episodes.cell]
    velocities = site.episode_table[f"velocity_{unit}"][is_timed]
    bin_of = np.digitize((episodes.start + episodes.end)[is_timed] / 2, edges) - 1
    held_until_s = _held_until_s(site, edges[0])
    reach_um = site.definitions.emigrated_within_um
    return {
        "rolling_flux_per_min": 60 * np.histogram(cells.crossed_at_s.dropna(), edges)[0] / np.maximum(seen_s, 1e-9),
        f"rolling_velocity_{unit}": velocities.groupby(bin_of).median().reindex(range(len(moments))).to_numpy(),
        "adherent_at_end_count": [
            np.sum(there & episodes.is_held & (arrested_at_s <= time_s))
            for there, time_s in zip(present, moments, strict=True)
        ],
        "crawling_count": [
            np.sum(there & (episodes.state == State.CRAWLING) & np.isfinite(arrested_at_s)) for there in present
        ],
        "transmigrating_count": np.histogram(cells.transmigrated_at_s.dropna(), edges)[0],
        "emigrated_count": [emigrated_at(episodes, time_s, recording, reach_um).sum() for time_s in moments],
        "remaining_percent": [
            100 * np.mean(held_until_s > time_s) if len(held_until_s) else np.nan for time_s in moments
        ],
        f"vessel_diameter_{recording.length_unit}": _diameters(site, (edges[:-1] + edges[1:]) / 2),
    }


def _diameters(site: SiteMeasures, times_s: Array) -> Array:
    """Empty if the user has overruled the video."""
    is_typed = site.definitions.vessel_diameter_um and not site.recording.no_scale
    if site.field is None or site.field.vessel is None or is_typed:
        return np.full(len(times_s), np.nan)
    frames = site.recording.frame_times(site.field).searchsorted(times_s)
    return diameters(site.field.vessel, site.axis, site.recording, frames)


def _held_until_s(site: SiteMeasures, start_s: float) -> Array:
    """When each cell that was stuck at the start lets go or is lost. One that crosses the wall never does."""
    episodes, recording = site.episodes, site.recording
    has_let_go = pd.Series(~episodes.is_held).groupby(episodes.cell).cummax().to_numpy()
    is_early = episodes.cells.time[episodes.cells.first][episodes.cell] < start_s + max(1, 1.5 * recording.interval)
    until_s = np.where(
        in_progress_at(episodes, site.observed[-1, 1] - recording.interval, recording), np.inf, episodes.end
    )
    until_s[np.roll(episodes.state == State.CROSSING, -1) & (np.diff(episodes.cell, append=-1) == 0)] = np.inf
    return np.asarray(pd.Series(until_s)[is_early & ~has_let_go].groupby(episodes.cell[is_early & ~has_let_go]).max())
