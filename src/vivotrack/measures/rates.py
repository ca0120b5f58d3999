"""The rhythms in the points' motion, and which of them are the heartbeat and breathing."""

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.tracks import Tracks
from vivotrack.measures.camera import CommonMotion
from vivotrack.measures.definitions import BANDS_HZ, TissueDefinitions
from vivotrack.measures.points import Points
from vivotrack.measures.recording import Recording
from vivotrack.measures.result import Quantity, quantity
from vivotrack.measures.rhythm import Peak, Spectrum, patterns

RHYTHM_POINTS = 60
LARGEST_PATTERNS, QUICKEST_PATTERNS = 5, 2
FEWEST_FRAMES = 16
LEAST_RHYTHM_PX = 0.1  # peak to peak; video compression alone moves tracks by less, and does so periodically
NO_SPECIES = "the species is unknown (give --species)"

_NO_PEAK = Peak(np.nan, np.nan, False)


def spectrum_of(points: Points, common: CommonMotion) -> Spectrum | None:
    """The spectrum of the main patterns of motion, each scaled to the movement of a typical point."""
    first_rows, last_rows, counts = points.spans
    if counts.max(initial=0) < FEWEST_FRAMES:
        return None
    # Frames need not be evenly spaced and points may be hidden, so everything is read off at even times.
    ends, interval = (
        points.times[points.frame[np.array([first_rows, last_rows])[:, counts > 0]]],
        points.recording.interval,
    )
    times = np.arange(ends.min(), ends.max() + interval / 2, interval)

    def evenly(frames: Array, values: Array) -> Array:
        if not (known := np.isfinite(values[:, 0])).any():
            return np.zeros((values.shape[1], len(times)))
        return np.array([np.interp(times, points.times[frames[known]], axis) for axis in values[known].T])

    has_common = np.isfinite(common.maps[:, 0, 0]).any()
    shuffled = np.random.default_rng(0).permutation(len(counts))  # or a grid would give just its top rows
    best_seen = shuffled[np.argsort(-counts[shuffled], kind="stable")[:RHYTHM_POINTS]]

    def path_of(point: int) -> Array:
        rows = points.rows_of(point)
        return evenly(points.frame[rows], common.deformation(rows, point) if has_common else points.positions(rows))

    chosen = best_seen[counts[best_seen] >= counts.max() / 2].tolist()
    signals = [patterns(chosen, LARGEST_PATTERNS, QUICKEST_PATTERNS, path_of)]
    if has_common:
        shift, swing = (evenly(np.arange(len(points.times)), part) for part in common.shift_and_swing())
        signals += [patterns(shift[None], len(shift)), swing]
    return Spectrum.of(np.concatenate(signals), interval, len(signals[0]))


def least_amplitude(points: Points, tracks: Tracks) -> float:
    """`LEAST_RHYTHM_PX` in the recording's unit. In space, a pixel's size is read off the points' spread."""
    if not points.in_space:
        return LEAST_RHYTHM_PX * min(points.recording.pixel)
    rows = points.spans[0][points.spans[2] > 0]
    spread_px = np.hypot(*(tracks.table[axis].to_numpy()[rows].std() for axis in "xy"))
    return float(LEAST_RHYTHM_PX * np.hypot(*points.positions(rows)[:, :2].std(axis=0)) / max(spread_px, 1))


def rates(
    peaks: list[Peak], recording: Recording, definitions: TissueDefinitions, unseen: str | None
) -> dict[str, Quantity]:
    """The strongest rhythm, whatever it is, and the species' own."""
    rhythms = [peak for peak in peaks if peak.harmonic_of is None]
    found = {}
    reason: str | None
    for name in ("heart", "breathing"):
        if definitions.species is None:
            best, reason = _NO_PEAK, NO_SPECIES
        else:
            best, reason = _in_band(rhythms, BANDS_HZ[definitions.species][name], recording, definitions.fewest_cycles)
        reasons = unseen, recording.no_rate, reason
        found[f"{name}_rate_per_min"] = quantity(f"{name.title()} rate", 60 * best.frequency, "/min", *reasons)
        found[f"{name}_amplitude_{recording.length_unit}"] = quantity(
            f"{name.title()} amplitude, peak to peak", best.amplitude, recording.length_symbol, *reasons
        )
    reasons = unseen, recording.no_rate, None if rhythms else "no clear rhythm"
    return {
        "rhythm_per_min": quantity("Strongest rhythm", 60 * _strongest(rhythms).frequency, "/min", *reasons)
    } | found


def _strongest(rhythms: list[Peak]) -> Peak:
    """One that deforms the tissue comes before one that might be the camera's."""
    return max(rhythms, key=lambda peak: (peak.deforms, peak.amplitude), default=_NO_PEAK)


def _in_band(
    rhythms: list[Peak], band_hz: tuple[float, float], recording: Recording, fewest_cycles: float
) -> tuple[Peak, str | None]:
    """The strongest rhythm in a band, or the reason why there is none."""
    low, high = band_hz
    if 1.01 / recording.interval < 2 * high:
        return _NO_PEAK, f"rates up to {high:g} Hz need {2 * high:g} frames per second or more"
    if in_band := [peak for peak in rhythms if low <= round(peak.frequency, 2) <= high]:
        return _strongest(in_band), None
    reason = f"no clear rhythm between {low:g} and {high:g} Hz"
    if recording.duration * low < fewest_cycles:
        reason += f" that repeats {fewest_cycles:g} times in {recording.duration:.3g} s"
    return _NO_PEAK, reason
