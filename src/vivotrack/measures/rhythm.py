"""Find the clear peaks in the spectrum of the tissue's motion, and tell harmonics from rhythms of their own.

The motion is first split into its main patterns. A wandering camera then stays out of the patterns in which the tissue
deforms, although it may be far larger and lie at the same frequencies.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from vivotrack.core.arrays import Array

PADDING = 8  # spectrum samples to each resolved frequency, 1 / duration
LINE_BINS, LINE_SHARE = 1.75, 0.06  # a line's half-width: the window's, or a share of the frequency as rates vary
FLANK_BINS, FLANK_SHARE = 3.0, 0.3  # the stretch beside a line that shows the background
FALSE_ALARM = 3e-4  # the chance that background alone passes, at one frequency in one pattern
MOST_CANDIDATES = 12  # in each pattern
HARMONIC_SLACK = 1.5  # a harmonic may be this much stronger than the one below it
SAME_PATTERN = 0.8


@dataclass(frozen=True)
class Peak:
    """A clear peak: its frequency, its peak-to-peak amplitude, and the peak that it is a harmonic of, if any."""

    frequency: float
    amplitude: float
    harmonic_of: float | None = None


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The `(patterns, frequencies)` Fourier coefficients of the motion, scaled to peak-to-peak amplitudes."""

    frequencies: Array
    coefficients: Array

    @classmethod
    def of(cls, signals: Array, interval: float) -> Self:
        """From `(patterns, T)` evenly sampled signals."""
        count = signals.shape[1]
        window, ramp = np.hanning(count + 2)[1:-1], np.linspace(-1, 1, count)
        for trend in (np.ones(count), ramp):
            signals = signals - np.outer(signals @ (window * trend) / (window @ trend**2), trend)
        coefficients = np.fft.rfft(signals * window, PADDING * count) * (4 / window.sum())
        return cls(np.fft.rfftfreq(PADDING * count, interval), coefficients)

    @property
    def amplitude(self) -> Array:
        """Of all the patterns together."""
        return np.asarray(np.linalg.norm(self.coefficients, axis=0))

    def peaks(self, fewest_cycles: float, least_amplitude: float) -> list[Peak]:
        """The clear peaks, in rising order of frequency."""
        power = abs(self.coefficients) ** 2
        lowest = round(fewest_cycles * PADDING)
        found = [(row[index], index, row) for row in power for index in _clear_lines(row, lowest, least_amplitude**2)]
        lines: dict[int, float] = {}
        for _, index, row in sorted(found, key=lambda line: -line[0]):
            if all(abs(index - other) > _half_width(other) for other in lines):
                lines[index] = _summit(row, index)
        peaks: list[Peak] = []
        for index in sorted(lines):
            # Only patterns in which the line stands clear count, so that camera motion adds nothing to its amplitude.
            powers = [height for height, other, _ in found if abs(other - index) <= _half_width(index)]
            peak = Peak(float(lines[index] * self.frequencies[1]), float(np.sqrt(sum(powers))))
            below = (one.frequency for one in peaks if one.harmonic_of is None and self._is_harmonic(peak, one))
            peaks.append(replace(peak, harmonic_of=next(below, None)))
        return peaks

    def _is_harmonic(self, peak: Peak, base: Peak) -> bool:
        """Whether a peak lies at a multiple of the base, and continues a series that leads up to it.

        A heartbeat that merely falls on a multiple of the breathing rate is far stronger than the multiple below it.
        """
        order = round(peak.frequency / base.frequency)
        resolution = PADDING * self.frequencies[1]
        if order < 2 or abs(peak.frequency - order * base.frequency) > max(resolution, 0.03 * peak.frequency):
            return False
        own, fundamental = self._at(peak.frequency), self._at(base.frequency)
        pattern = own / np.linalg.norm(own)
        if abs(np.vdot(pattern, fundamental)) > SAME_PATTERN * np.linalg.norm(fundamental):
            # A symmetric waveform has odd harmonics only, so look two steps down as well.
            below = max(
                abs(np.vdot(pattern, self._at(lower * base.frequency))) for lower in (order - 1, max(order - 2, 1))
            )
        else:
            below = np.linalg.norm(self._at((order - 1) * base.frequency)) / HARMONIC_SLACK**2
        return bool(np.linalg.norm(own) < HARMONIC_SLACK * below)

    def _at(self, frequency: float) -> Array:
        return self.coefficients[:, round(frequency / self.frequencies[1])]


def _half_width(index: int) -> int:
    return round(max(LINE_BINS * PADDING, LINE_SHARE * index))


def _clear_lines(power: Array, lowest: int, least_power: float) -> list[int]:
    """The summits that stand clear of the background on both sides, since drift makes a slope but no peak."""
    summits = 1 + np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:]))
    summits = summits[(summits >= lowest) & (power[summits] >= least_power)]
    lines: list[int] = []
    for _ in range(MOST_CANDIDATES):
        if not len(summits):
            break
        index = int(summits[np.argmax(power[summits] * summits**2.0)])  # by velocity, or slow drift fills the list
        half, reach = _half_width(index), round(max(FLANK_BINS * PADDING, FLANK_SHARE * index))
        summits = summits[abs(summits - index) > half]
        flanks = power[max(index - half - reach, 0) : index - half], power[index + half : index + half + reach]
        if all(power[index] > _clear_level(flank) for flank in flanks if len(flank)):
            lines.append(index)
    return lines


def _clear_level(flank: Array) -> float:
    """The power that background like this flank seldom reaches. A short flank says little, so it asks for more."""
    samples = 1.5 + len(flank) / PADDING
    background = min(flank.mean(), np.median(flank) / np.log(2))  # the median ignores a neighbouring line
    return float(background * samples * (FALSE_ALARM ** (-1 / samples) - 1))


def _summit(power: Array, index: int) -> float:
    """The middle of a line, weighted by power, which for a rate that varies is its mean."""
    near = np.arange(index - _half_width(index), min(index + _half_width(index) + 1, len(power)))
    return float(np.average(near, weights=power[near]))
