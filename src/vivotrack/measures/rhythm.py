"""Find the clear peaks in the spectrum of the tissue's motion, and tell harmonics from rhythms of their own.

The motion is first split into patterns. A wandering camera then stays out of the patterns in which the tissue
deforms, although it may be far larger and lie at the same frequencies.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from vivotrack.core.arrays import Array

# A frequency is counted in cycles per clip. One cycle is the spectrum's resolution.
PADDING = 8  # samples of the spectrum to each cycle
LOBE_CYCLES = 1.75  # half the width of a steady rhythm's line
RATE_SPREAD = 0.06  # how far a living rhythm's line spreads to either side, as a share of its frequency
FLANK_CYCLES, FLANK_SHARE = 5.0, 0.6  # the background is read this far to either side, whichever is more
TAPER = 0.15  # of the clip at each end, when reading the background
FALSE_ALARM = 3e-3  # about the chance that one flank lets background pass, per octave of one pattern
MOST_CANDIDATES = 12  # in each pattern
HARMONIC_SLACK = 1.5  # a harmonic may be this much stronger than the one below it
SIDE_BAND = 0.3  # the most that one has of its carrier's amplitude
SAME_PATTERN = 0.8  # as a cosine
# An irregular rhythm is no line, but each of its beats has the same shape, so its harmonics keep step with it.
WANDER = 0.2  # how far its rate is followed, as a standard deviation in shares of its frequency
HARMONICS = (2, 3, 4)
FEWEST_IRREGULAR_CYCLES = 5
LEAST_LOCKING, CHANCE_LOCKING_CYCLES = 0.15, 1.5  # chance gives about the latter over the number of cycles


@dataclass(frozen=True)
class Peak:
    """A clear peak: its frequency, its peak-to-peak amplitude, and the peak that it is a harmonic or side band of.

    `deforms` is false for a peak of the common motion alone, which might be the camera's.
    """

    frequency: float
    amplitude: float
    deforms: bool
    harmonic_of: float | None = None


def patterns(paths: Array, largest: int, quickest: int = 0) -> Array:
    """Principal components of `(points, axes, T)` paths, scaled to a typical point's movement.

    First come the largest. Then, from what is left, come those of greatest velocity, such as a faint heartbeat.
    """
    motion = (paths - paths.mean(axis=2, keepdims=True)).reshape(-1, paths.shape[2])
    components = _principal(motion, motion, 4 * largest) / np.sqrt(len(paths))
    rest = components[largest:]
    return np.concatenate([components[:largest], _principal(rest, np.diff(rest), quickest)])


def _principal(motion: Array, ranked_by: Array, count: int) -> Array:
    _, directions = np.linalg.eigh(ranked_by @ ranked_by.T)
    return np.asarray(directions.T[::-1][:count] @ motion)


@dataclass(frozen=True, eq=False)
class Spectrum:
    """`(patterns, T)` evenly sampled signals, and their Fourier coefficients scaled to peak-to-peak amplitudes.

    The first `own_count` patterns are the tissue's own, and the rest are its common motion.
    """

    signals: Array
    frequencies: Array
    coefficients: Array
    own_count: int

    @classmethod
    def of(cls, signals: Array, interval: float, own_count: int) -> Self:
        count, level = signals.shape[1], signals
        window = np.hanning(count + 2)[1:-1]
        for trend in (np.ones(count), np.linspace(-1, 1, count)):
            level = level - np.outer(level @ (window * trend) / (window @ trend**2), trend)
        coefficients = np.fft.rfft(level * window, PADDING * count) * (4 / window.sum())
        return cls(signals, np.fft.rfftfreq(PADDING * count, interval), coefficients, own_count)

    def amplitudes(self) -> tuple[Array, Array]:
        """Of all the patterns together, and of the tissue's own."""
        return np.linalg.norm(self.coefficients, axis=0), np.linalg.norm(self.coefficients[: self.own_count], axis=0)

    def peaks(self, fewest_cycles: float, least_amplitude: float) -> list[Peak]:
        """The clear peaks, in rising order of frequency."""
        power = abs(self.coefficients) ** 2
        found = [
            (pattern, index)
            for pattern, signal in enumerate(self.signals)
            for index in _candidates(power[pattern], round(fewest_cycles * PADDING), least_amplitude**2)
            if _is_clear(signal, _middle(power[pattern], index) / PADDING)
        ]
        found += self._irregular(power, found, max(fewest_cycles, FEWEST_IRREGULAR_CYCLES), least_amplitude)
        # A line is made of the patterns in which it is clear, so that camera motion adds nothing to its amplitude.
        lines: dict[float, Array] = {}
        for pattern, index in sorted(found, key=lambda place: -power[place]):
            own = _middle(power[pattern], index)
            middle = next((other for other in lines if abs(other - own) <= _half_width(index)), own)
            lines.setdefault(middle, np.zeros(len(power), complex))[pattern] = self._at(middle)[pattern]

        peaks: list[Peak] = []
        bases: list[float] = []
        for middle, line in sorted(lines.items()):
            peak = Peak(float(middle * self.frequencies[1]), float(np.linalg.norm(line)), self._deforms(line))
            base = next((base for base in bases if self._is_harmonic(middle, line, base, lines[base])), None)
            if base is None:
                bases.append(middle)
            peaks.append(replace(peak, harmonic_of=base and float(base * self.frequencies[1])))
        return [self._unless_side_band(peak, peaks) for peak in peaks]

    def _unless_side_band(self, peak: Peak, peaks: list[Peak]) -> Peak:
        """Breathing sways a heartbeat's size, which makes faint lines at the sum and the difference of their rates."""
        if peak.harmonic_of is not None:
            return peak
        others = [other for other in peaks if other.harmonic_of is None and other is not peak]
        tolerance = PADDING / 2 * self.frequencies[1]
        for carrier in others:
            gap = abs(peak.frequency - carrier.frequency)
            slower = (other.frequency for other in others if other.frequency < carrier.frequency / 2)
            if peak.amplitude < SIDE_BAND * carrier.amplitude and any(abs(gap - rate) < tolerance for rate in slower):
                return replace(peak, harmonic_of=carrier.frequency)
        return peak

    def _irregular(
        self, power: Array, found: list[tuple[int, int]], fewest_cycles: float, least_amplitude: float
    ) -> list[tuple[int, int]]:
        """The pattern and index of each further summit of the tissue's own motion whose beats repeat their shape."""
        own, indices = self.signals[: self.own_count], [index for _, index in found]
        more = []
        for index in _candidates(
            power[: self.own_count].sum(axis=0), round(fewest_cycles * PADDING), least_amplitude**2
        ):
            cycles = index / PADDING
            is_known = any(abs(index / other - order) <= 2 * WANDER for other in indices for order in (1, 2))
            if is_known or HARMONICS[-1] * cycles > own.shape[1] / 2:
                continue
            locking = _locking(own, self.coefficients[: self.own_count, index], cycles)
            if locking > LEAST_LOCKING + CHANCE_LOCKING_CYCLES / cycles:
                indices.append(index)
                more.append((int(power[: self.own_count, index].argmax()), index))
        return more

    def _is_harmonic(self, middle: float, line: Array, base: float, base_line: Array) -> bool:
        """Whether a line lies at a multiple of the base, and continues a series that leads up to it.

        A heartbeat that merely falls on a multiple of the breathing rate is far stronger than the multiple below it.
        """
        order = round(middle / base)
        if order < 2 or abs(middle - order * base) > max(PADDING, RATE_SPREAD / 2 * middle):
            return False
        if self._deforms(line) and not self._deforms(base_line):
            return False
        size, base_size = np.linalg.norm(line), np.linalg.norm(base_line)
        if order == 2:
            return bool(size < HARMONIC_SLACK * base_size)
        one_below, two_below = (np.linalg.norm(self._at((order - steps) * base)[line != 0]) for steps in (1, 2))
        # A symmetric waveform has odd harmonics only, so in the base's own pattern look two steps down as well.
        is_alike = abs(np.vdot(line, base_line)) > SAME_PATTERN * size * base_size
        return bool(size < HARMONIC_SLACK * one_below or (is_alike and size < two_below / HARMONIC_SLACK))

    def _deforms(self, line: Array) -> bool:
        return bool(line[: self.own_count].any())

    def _at(self, index: float) -> Array:
        return self.coefficients[:, round(index)]


def _half_width(index: int) -> int:
    return round(max(LOBE_CYCLES * PADDING, RATE_SPREAD * index))


def _candidates(power: Array, lowest: int, least_power: float) -> Iterator[int]:
    """The most prominent summits. They are ranked by velocity, or slow drift would fill the list."""
    summits = 1 + np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:]))
    summits = summits[(summits >= lowest) & (power[summits] >= least_power)]
    for _ in range(MOST_CANDIDATES):
        if len(summits):
            yield (index := int(summits[np.argmax(power[summits] * summits**2.0)]))
            summits = summits[abs(summits - index) > _half_width(index)]


def _middle(power: Array, index: int) -> float:
    """The middle of a line, weighted by power, which for a rate that varies is its mean."""
    near = np.arange(index - _half_width(index), min(index + _half_width(index) + 1, len(power)))
    return float(np.average(near, weights=power[near]))


def _is_clear(signal: Array, cycles: float) -> bool:
    """Whether a sinusoid stands clear of what is left of the signal, at lower and at higher frequencies.

    Drift makes a slope in the spectrum and now and then a bump, so each side must pass an F-test of its own. Few
    cycles leave little room for a lower side, and so they need a purer sinusoid.
    """
    progress = (np.arange(len(signal)) + 0.5) / len(signal)
    taper = np.sin(np.pi / 2 * np.minimum(np.minimum(progress, 1 - progress) / TAPER, 1)) ** 2
    phase = 2 * np.pi * cycles * progress
    basis = np.array([np.cos(phase), np.sin(phase), np.ones_like(phase)])
    fit = np.linalg.lstsq((basis * taper) @ basis.T, (basis * taper) @ signal)[0]
    rest = abs(np.fft.rfft((signal - fit @ basis) * taper, 2 * len(signal)) * 2 / taper.sum()) ** 2  # per half cycle
    offset = np.arange(len(rest)) / 2 - cycles
    is_flank = (abs(offset) >= max(0.75, RATE_SPREAD * cycles)) & (
        abs(offset) <= max(FLANK_CYCLES, FLANK_SHARE * cycles)
    )
    is_flank[:2] = False  # the fit has emptied the spectrum at the mean, as at the sinusoid
    flanks = rest[is_flank & (offset < 0)], rest[is_flank & (offset > 0)]
    return all(fit[:2] @ fit[:2] > _clear_level(flank, FALSE_ALARM / cycles) for flank in flanks if len(flank))


def _locking(signals: Array, mixture: Array, cycles: float) -> float:
    """The mean squared phase-locking value between a rhythm and its harmonics in every pattern, from 0 to 1.

    Phases alone count, so that a few jolts, which ring at every frequency, weigh no more than the time they last.
    """
    count = signals.shape[1]
    spectra = np.fft.fft(np.diff(signals), 2 * count)
    offsets = np.arange(2 * count) / 2 / cycles

    def phases(spectrum: Array, harmonic: int) -> Array:
        band = np.exp(-0.5 * ((offsets - harmonic) / (WANDER * np.sqrt(harmonic))) ** 2)
        analytic = np.fft.ifft(spectrum * band)[..., :count]
        return np.asarray(analytic / (abs(analytic) + 1e-12))

    beat = phases(mixture.conj() @ spectra, 1).conj()
    return float((abs(np.array([phases(spectra, n) * beat**n for n in HARMONICS]).mean(axis=2)) ** 2).mean())


def _clear_level(flank: Array, chance: float) -> float:
    """The power that background like this flank reaches by such a chance."""
    samples = (len(flank) + 1) / 2  # independent ones
    background = min(flank.mean(), np.median(flank) / np.log(2))  # the median ignores a neighbouring line
    return float(background * samples * (chance ** (-1 / samples) - 1))
