"""Find the clear peaks in the spectrum of the tissue's motion, and tell harmonics from rhythms of their own.

The motion is first split into patterns. A wandering camera then stays out of the patterns in which the tissue
deforms, although it may be far larger and lie at the same frequencies.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Self

import numpy as np

from vivotrack.core.arrays import Array

# A frequency is counted in cycles per clip. One cycle is the spectrum's resolution.
PADDING = 2, 8  # samples of the spectrum to each cycle: in a long clip, and in a short one
MOST_SAMPLES = 2**17  # past which the padding is lessened
MOST_MOMENTS = 10_000  # from which the patterns are learnt
LOBE_CYCLES = 1.75  # half the width of a steady rhythm's line
RATE_SPREAD = 0.06  # how far a living rhythm's line spreads to either side, as a share of its frequency
FLANK_CYCLES, FLANK_SHARE = 5.0, 0.6  # the background is read this far to either side, whichever is more
TAPER = 0.15  # of the clip at each end, when reading the background
FALSE_ALARM = 3e-3  # about the chance that one flank lets background pass, per octave of one pattern
MOST_CANDIDATES = 12  # in each pattern
HARMONIC_SLACK = 1.5  # a harmonic may be this much stronger than the one below it
SIDE_BAND = 0.6  # the most that one has of its carrier's amplitude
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


def patterns(
    points: Iterable[Any], largest: int, quickest: int = 0, path_of: Callable[[Any], Array] = np.asarray
) -> Array:
    """Principal components of the points' `(axes, T)` paths, scaled to a typical point's movement.

    First come the largest. Then, from what is left, come those of greatest velocity, such as a faint heartbeat.
    The points are gone through twice, a path at a time, and the patterns of a long clip are learnt from a sample of it.
    """
    places, steps = map(np.concatenate, zip(*(_sampled(_centred(path_of(point))) for point in points), strict=True))
    main = _directions(places)[: 4 * largest]
    rest = main[largest:]
    mixtures = np.concatenate([main[:largest], _directions(rest @ steps)[:quickest] @ rest])
    total, count = np.zeros(()), 0
    for count, path in enumerate(map(path_of, points), 1):
        total = total + mixtures[:, (count - 1) * len(path) : count * len(path)] @ _centred(path)
    return np.asarray(total / np.sqrt(count))


def _centred(path: Array) -> Array:
    return np.asarray(path - path.mean(axis=1, keepdims=True))


def _sampled(path: Array) -> tuple[Array, Array]:
    """Places and steps at the same moments of every path. They are drawn at random, or a rhythm could hide between."""
    count = path.shape[1]
    moments = np.random.default_rng(0).choice(count, min(count, MOST_MOMENTS), replace=False)
    return path[:, moments], path[:, moments] - path[:, np.maximum(moments - 1, 0)]


def _directions(motion: Array) -> Array:
    """The principal ones, as rows, the greatest first."""
    return np.asarray(np.linalg.eigh(motion @ motion.T)[1].T[::-1])


@dataclass(frozen=True, eq=False)
class Spectrum:
    """`(patterns, T)` evenly sampled signals, and their Fourier coefficients scaled to peak-to-peak amplitudes.

    The first `own_count` patterns are the tissue's own, and the rest are its common motion. There are `padding`
    frequencies to each cycle.
    """

    signals: Array
    frequencies: Array
    coefficients: Array
    own_count: int
    padding: int

    @classmethod
    def of(cls, signals: Array, interval: float, own_count: int) -> Self:
        count = signals.shape[1]
        padding = int(np.clip(MOST_SAMPLES // count, *PADDING))
        window, coefficients = np.hanning(count + 2)[1:-1], np.empty((len(signals), padding * count // 2 + 1), complex)
        for level, row in zip(signals, coefficients, strict=True):
            for trend in (np.ones(count), np.linspace(-1, 1, count)):
                level = level - level @ (window * trend) / (window @ trend**2) * trend
            row[:] = np.fft.rfft(level * window, padding * count) * (4 / window.sum())
        return cls(signals, np.fft.rfftfreq(padding * count, interval), coefficients, own_count, padding)

    def amplitudes(self) -> tuple[Array, Array]:
        """Of all the patterns together, and of the tissue's own."""
        power = abs(self.coefficients) ** 2
        return np.sqrt(power.sum(axis=0)), np.sqrt(power[: self.own_count].sum(axis=0))

    def peaks(self, fewest_cycles: float, least_amplitude: float) -> list[Peak]:
        """The clear peaks, in rising order of frequency."""
        power = abs(self.coefficients) ** 2
        found = [
            (pattern, index)
            for pattern, signal in enumerate(self.signals)
            for index in self._candidates(power[pattern], round(fewest_cycles * self.padding), least_amplitude**2)
            if _is_clear(signal, self._middle(power[pattern], index) / self.padding)
        ]
        found += self._irregular(power, found, max(fewest_cycles, FEWEST_IRREGULAR_CYCLES), least_amplitude)
        # A line is made of the patterns in which it is clear, so that camera motion adds nothing to its amplitude.
        lines: dict[float, Array] = {}
        for pattern, index in sorted(found, key=lambda place: -power[place]):
            own = self._middle(power[pattern], index)
            middle = next((other for other in lines if abs(other - own) <= self._half_width(index)), own)
            lines.setdefault(middle, np.zeros(len(power), complex))[pattern] = self._at(middle)[pattern]

        peaks: list[Peak] = []
        bases: list[float] = []
        for middle, line in sorted(lines.items()):
            peak = Peak(float(middle * self.frequencies[1]), float(np.linalg.norm(line)), self._deforms(line))
            base = next((base for base in bases if self._is_harmonic(middle, line, base, lines[base])), None)
            if base is None:
                bases.append(middle)
            peaks.append(replace(peak, harmonic_of=base and float(base * self.frequencies[1])))
        return self._with_missing_fundamental([self._unless_side_band(peak, peaks) for peak in peaks], fewest_cycles)

    def _with_missing_fundamental(self, peaks: list[Peak], fewest_cycles: float) -> list[Peak]:
        """Slow motion, as from an instrument, can bury a beat's own line and leave its second and third harmonics.

        A heart is several times as fast as breathing, so two rhythms of the tissue at just 2:3 are taken for those.
        """
        rhythms = [peak for peak in peaks if peak.harmonic_of is None and peak.deforms]

        def is_multiple(peak: Peak, rate: float, order: int) -> bool:
            return bool(abs(peak.frequency - order * rate) < self._cycle / 2)

        for second, third in combinations(rhythms, 2):
            rate = third.frequency / 3
            is_missing = not any(is_multiple(peak, rate, 1) for peak in peaks)
            if is_missing and rate >= fewest_cycles * self._cycle and is_multiple(second, rate, 2):
                series = [peak for peak in peaks if is_multiple(peak, rate, round(peak.frequency / rate))]
                peaks = [replace(peak, harmonic_of=rate) if peak in series else peak for peak in peaks]
                fundamental = Peak(rate, float(np.hypot(second.amplitude, third.amplitude)), deforms=True)
                return sorted([fundamental, *peaks], key=lambda peak: peak.frequency)
        return peaks

    def _unless_side_band(self, peak: Peak, peaks: list[Peak]) -> Peak:
        """Breathing sways a beat's size and timing, which makes weaker lines to either side of it and its harmonics.

        They lie once or twice the breathing rate away. Where that is not seen itself, they are known by their mirror.
        """
        rates = [other.frequency for other in peaks if other.harmonic_of is None and other is not peak]
        for carrier in peaks if peak.harmonic_of is None else []:
            rhythm, offset = carrier.harmonic_of or carrier.frequency, peak.frequency - carrier.frequency
            gaps = [order * rate for rate in rates if rate < rhythm / 2 for order in (1, 2)]
            mirrored = (np.sign(offset) * (carrier.frequency - other.frequency) for other in peaks)
            gaps += [gap for gap in mirrored if 0 < gap < rhythm / 2]
            is_weaker = peak.amplitude < SIDE_BAND * carrier.amplitude
            if is_weaker and any(abs(abs(offset) - gap) < self._cycle / 2 for gap in gaps):
                return replace(peak, harmonic_of=rhythm)
        return peak

    @property
    def _cycle(self) -> float:
        """The frequency of one cycle per clip."""
        return float(self.padding * self.frequencies[1])

    def _irregular(
        self, power: Array, found: list[tuple[int, int]], fewest_cycles: float, least_amplitude: float
    ) -> list[tuple[int, int]]:
        """The pattern and index of each further summit of the tissue's own motion whose beats repeat their shape."""
        own, indices = self.signals[: self.own_count], [index for _, index in found]
        more = []
        for index in self._candidates(
            power[: self.own_count].sum(axis=0), round(fewest_cycles * self.padding), least_amplitude**2
        ):
            cycles = index / self.padding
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
        if order < 2 or abs(middle - order * base) > max(self.padding, RATE_SPREAD / 2 * middle):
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

    def _half_width(self, index: int) -> int:
        return round(max(LOBE_CYCLES * self.padding, RATE_SPREAD * index))

    def _candidates(self, power: Array, lowest: int, least_power: float) -> Iterator[int]:
        """The most prominent summits. They are ranked by velocity, or slow drift would fill the list."""
        summits = 1 + np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:]))
        summits = summits[(summits >= lowest) & (power[summits] >= least_power)]
        for _ in range(MOST_CANDIDATES):
            if len(summits):
                yield (index := int(summits[np.argmax(power[summits] * summits**2.0)]))
                summits = summits[abs(summits - index) > self._half_width(index)]

    def _middle(self, power: Array, index: int) -> float:
        """The middle of a line, weighted by power, which for a rate that varies is its mean."""
        near = np.arange(index - self._half_width(index), min(index + self._half_width(index) + 1, len(power)))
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
    offsets = np.arange(2 * count) / 2 / cycles

    bands = {n: np.exp(-0.5 * ((offsets - n) / (WANDER * np.sqrt(n))) ** 2) for n in (1, *HARMONICS)}

    def spectrum_of(signal: Array) -> Array:
        return np.fft.fft(np.diff(signal), 2 * count)

    def phases(spectrum: Array, harmonic: int) -> Array:
        analytic = np.fft.ifft(spectrum * bands[harmonic])[:count]
        return np.asarray(analytic / (abs(analytic) + 1e-12))

    beat = phases(spectrum_of(mixture.real @ signals - 1j * (mixture.imag @ signals)), 1).conj()
    values = [np.mean(phases(spectrum, n) * beat**n) for spectrum in map(spectrum_of, signals) for n in HARMONICS]
    return float(np.mean(np.abs(values) ** 2))


def _clear_level(flank: Array, chance: float) -> float:
    """The power that background like this flank reaches by such a chance."""
    samples = (len(flank) + 1) / 2  # independent ones
    background = min(flank.mean(), np.median(flank) / np.log(2))  # the median ignores a neighbouring line
    return float(background * samples * (chance ** (-1 / samples) - 1))
