"""The figures and the Methods sentences for tissue."""

from typing import Any

import cv2
import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.colors import CenteredNorm

from vivotrack.measures.definitions import BANDS_HZ
from vivotrack.measures.rhythm import Spectrum
from vivotrack.measures.strain import Strain
from vivotrack.measures.tissue import TissueMeasures
from vivotrack.report import colours
from vivotrack.report.plotting import WIDE, Plot, drawing
from vivotrack.report.single import Content, Subject

MOST_TRACE_FRAMES = 3000
MOST_SPECTRUM_POINTS = 1500
MOST_PEAK_LABELS = 6
CURVES = ("As filmed", "#9aa5b1"), ("Deformation: less camera motion", colours.BLUE)
BAND_COLOURS = {"heart": colours.RED, "breathing": colours.GREEN}


def content(subject: Subject) -> Content:
    measures = subject.measures
    assert isinstance(measures, TissueMeasures)
    plots = []
    if len(measures.motion) > 1:
        plots.append(_traces(measures))
    if measures.spectrum is not None:
        plots.append(_spectrum(measures, measures.spectrum))
    if measures.strain is not None:
        plots.append(_strain_map(subject, measures, measures.strain))
    return Content("Tissue motion", "Points", plots, _methods(measures))


def _traces(measures: TissueMeasures) -> Plot:
    recording, motion = measures.recording, measures.motion.head(MOST_TRACE_FRAMES)
    times = motion.frame if recording.no_rate else motion.time_s
    caption = "The median over points of the distance from where each began, as filmed and with the points' common "
    caption += "shift, turn and zoom taken out."
    if len(motion) < len(measures.motion):
        caption += f" Shown for the first {MOST_TRACE_FRAMES:,} frames."
    with drawing("displacement", "Displacement", caption, WIDE) as (plot, axes):
        for name, (label, colour) in zip(("displacement", "deformation"), CURVES, strict=True):
            axes.plot(times, motion[f"{name}_{recording.length_unit}"], color=colour, linewidth=1.3, label=label)
        axes.set(
            xlabel="Frame" if recording.no_rate else "Time (s)", ylabel=f"Displacement ({recording.length_symbol})"
        )
        axes.margins(x=0, y=0.18)
        axes.set_ylim(bottom=0)
        axes.legend(ncols=2)
        axes.grid(axis="y")
    return plot


def _spectrum(measures: TissueMeasures, spectrum: Spectrum) -> Plot:
    recording, species = measures.recording, measures.definitions.species
    unit, bands = ("per frame", {}) if recording.no_rate else ("Hz", BANDS_HZ[species])
    highest = spectrum.frequencies[-1]
    if bands:
        highest = min(highest, 1.3 * max([bands["heart"][1], *(peak.frequency for peak in measures.peaks)]))
    count = int(np.searchsorted(spectrum.frequencies, highest))
    starts = np.arange(0, count, 1 + count // MOST_SPECTRUM_POINTS)
    curves = [np.maximum.reduceat(amplitude[:count], starts) for amplitude in spectrum.amplitudes()]
    listed = (f"{peak.frequency:.3g} {unit}{' (a harmonic)' * bool(peak.harmonic_of)}" for peak in measures.peaks)
    caption = f"As filmed in grey, and less camera motion in blue. Clear peaks: {', '.join(listed) or 'none'}."
    caption += " The grey curve may run off the top."
    caption += f" The shaded bands are those of a {species}." * bool(bands)
    with drawing("spectrum", "Spectrum", caption) as (plot, axes):
        for name, band in bands.items():
            axes.axvspan(*band, color=BAND_COLOURS[name], alpha=0.1, linewidth=0)
            style: dict[str, Any] = {"color": BAND_COLOURS[name], "size": 9, "va": "top", "clip_on": True}
            axes.text(band[0], 0.98, f" {name}", transform=axes.get_xaxis_transform(), **style)
        for curve, (_, colour) in zip(curves, CURVES, strict=True):
            axes.plot(spectrum.frequencies[starts], curve, color=colour, linewidth=1.2)
        for peak in sorted(measures.peaks, key=lambda peak: -peak.amplitude)[:MOST_PEAK_LABELS]:
            top = peak.frequency, peak.amplitude
            axes.plot(*top, "o", color=colours.INK, markerfacecolor="white" if peak.harmonic_of else None, markersize=4)
            if not peak.harmonic_of:
                axes.annotate(f"{peak.frequency:.3g}", top, (5, 4), textcoords="offset points")
        # The camera's drift may run off the top, so that the rhythms stay readable.
        tallest = max([curves[1].max(), *(peak.amplitude for peak in measures.peaks)])
        axes.set(xlim=(0, highest), ylim=(0, max(1.3 * tallest, 1e-3)), xlabel=f"Frequency ({unit})")
        axes.set_ylabel(f"Amplitude, peak to peak ({recording.length_symbol})")
    return plot


def _strain_map(subject: Subject, measures: TissueMeasures, strain: Strain) -> Plot:
    change = 100 * (strain.area_ratio - 1)
    column = int(np.nansum(np.minimum(abs(change), 50), axis=0).argmax())  # a slipped point cannot choose the frame
    seen = np.isfinite(change[:, column])
    caption = (
        f"The change in each triangle's area from frame {strain.frames[0]} to frame {strain.frames[column]}, when "
        "it was greatest. This strain is apparent: from one camera, coming closer looks like stretching."
    )
    with drawing("strain-map", "Strain map", caption) as (plot, axes):
        axes.set_position((0.01, 0.03, 0.8, 0.94))
        axes.set_axis_off()
        norm = CenteredNorm(0, max(float(np.percentile(abs(change[seen, column]), 95)), 1))
        mesh = PolyCollection(
            list(measures.recording.pixels(strain.corners[seen])), array=change[seen, column], norm=norm
        )
        mesh.set(cmap="RdBu_r", alpha=0.75, edgecolor="white", linewidth=0.3)
        axes.add_collection(mesh)
        axes.set_aspect("equal")
        axes.autoscale_view()
        axes.invert_yaxis()
        if subject.preview is not None and (field := subject.tracks.field) is not None:
            picture = np.asarray(
                cv2.imdecode(np.frombuffer(subject.preview.pictures[0], np.uint8), cv2.IMREAD_GRAYSCALE)
            )
            axes.imshow(
                picture, "gray", interpolation="none", extent=(-0.5, field.width - 0.5, field.height - 0.5, -0.5)
            )
        bar = axes.figure.colorbar(mesh, axes.figure.add_axes((0.84, 0.15, 0.025, 0.7)), label="Change in area (%)")
        bar.outline.set_visible(False)
    return plot


def _methods(measures: TissueMeasures) -> list[str]:
    definitions = measures.definitions
    bands = {name: "{:g} to {:g} Hz".format(*band) for name, band in BANDS_HZ[definitions.species].items()}
    sentences = [
        "Peak displacement is the median, over points, of each point's greatest distance from where it began, "
        "weighted by the number of frames in which the point was seen.",
        "Camera motion was taken to be the shift, turn and zoom that best fitted all points in each frame, "
        "and deformation to be the displacement that remained.",
    ]
    if measures.strain is not None:
        sentences.append(
            "Apparent two-dimensional strain was computed on Delaunay triangles of the first frame's points, as the "
            "area ratio det F and the principal values of the Green strain (FᵀF - I) / 2; the extremes over time of "
            "the medians over triangles are reported, as stretch and shortening."
        )
    if measures.spectrum is not None and not measures.recording.no_rate:
        sentences.append(
            "Heart and breathing rates are the strongest clear peaks, other than harmonics, in the spectra of the "
            f"motion's principal components, within {bands['heart']} and {bands['breathing']} respectively "
            f"({definitions.species}), with at least {definitions.fewest_cycles:g} cycles in the recording."
        )
    return sentences
