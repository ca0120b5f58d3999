"""The figures and the Methods sentences for tissue."""

from itertools import cycle

import cv2
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import CenteredNorm

from vivotrack.core.arrays import Array
from vivotrack.measures.definitions import BANDS_HZ
from vivotrack.measures.points import LEAST_SEEN_SHARE, StereoRecording
from vivotrack.measures.rhythm import Spectrum
from vivotrack.measures.strain import MOST_FRAMES as MOST_STRAIN_FRAMES
from vivotrack.measures.strain import UPPER_PERCENTILE, Strain
from vivotrack.measures.tissue import TissueMeasures
from vivotrack.report import colours
from vivotrack.report.plotting import WIDE, Plot, drawing
from vivotrack.report.preview import Preview
from vivotrack.report.subject import Content, Subject
from vivotrack.report.surface import surface_plot

MOST_TRACE_FRAMES = 3000
MOST_SPECTRUM_POINTS = 1500
MOST_PEAK_MARKS = 6
CURVES = ("As filmed", "#9aa5b1"), ("Deformation: less camera motion", colours.BLUE)
BAND_COLOURS = {"heart": colours.RED, "breathing": colours.GREEN}


def content(subject: Subject) -> Content:
    measures = subject.measures
    assert isinstance(measures, TissueMeasures)
    plots = []
    if len(measures.motion) > 1 and len(measures.table):
        plots.append(_traces(measures))
    if measures.spectrum is not None:
        plots.append(_spectrum(measures, measures.spectrum))
    if measures.strain is not None:
        plots.append(_strain_map(subject, measures, measures.strain))
        plots.append(_strain_traces(measures))
        if _in_space(measures):
            plots.append(surface_plot(measures.strain))
    if measures.outlines is not None:
        plots.append(_outline_traces(measures, measures.outlines))
    return Content("Tissue motion", "Points", plots, [*_on_instruments(subject), *_methods(measures)])


def _on_instruments(subject: Subject) -> list[str]:
    """They are looked for in colour only. Without the video, it is not known whether it had any."""
    if (sentence := getattr(subject.method, "colour_sentence", None)) is None:
        return []
    if subject.preview is None:
        return [f"If the video was in colour, {sentence}."]
    return [f"{sentence.capitalize()}."] if _first_picture(subject.preview, cv2.IMREAD_UNCHANGED).ndim == 3 else []


def _first_picture(preview: Preview, mode: int) -> Array:
    return np.asarray(cv2.imdecode(np.frombuffer(preview.pictures[0], np.uint8), mode))


def _in_space(measures: TissueMeasures) -> bool:
    return isinstance(measures.recording, StereoRecording)


def _camera_motion(measures: TissueMeasures) -> str:
    return "rigid motion in space" if _in_space(measures) else "shift, turn and zoom"


def _over_time(axes: Axes, measures: TissueMeasures, ylabel: str) -> str:
    """Finish axes whose curves run over time, and return the column of that."""
    no_rate = measures.recording.no_rate
    axes.set(xlabel="Frame" if no_rate else "Time (s)", ylabel=ylabel)
    axes.margins(x=0, y=0.08)
    axes.grid(axis="y")
    return "frame" if no_rate else "time_s"


def _traces(measures: TissueMeasures) -> Plot:
    recording, motion = measures.recording, measures.motion.head(MOST_TRACE_FRAMES)
    caption = "The median over points of the distance from where each began, as filmed and with the points' common "
    caption += f"{_camera_motion(measures)} taken out."
    if len(motion) < len(measures.motion):
        caption += f" Shown for the first {MOST_TRACE_FRAMES:,} frames."
    with drawing("displacement", "Displacement", caption, WIDE) as (plot, axes):
        times = motion[_over_time(axes, measures, f"Displacement ({recording.length_symbol})")]
        for name, (label, colour) in zip(("displacement", "deformation"), CURVES, strict=True):
            axes.plot(times, motion[f"{name}_{recording.length_unit}"], color=colour, linewidth=1.3, label=label)
        axes.set_ylim(bottom=0)
        axes.legend()
    return plot


def _strain_traces(measures: TissueMeasures) -> Plot:
    motion = measures.motion.dropna(subset="stretch") if len(measures.motion) > MOST_STRAIN_FRAMES else measures.motion
    caption = "Each triangle's change of length along its most stretched direction, since the first frame. The median "
    caption += "hides a local pull, which the upper percentile shows; regions.csv says where."
    with drawing("stretch", "Stretch", caption) as (plot, axes):
        times = motion[_over_time(axes, measures, "Stretch (%)")]
        for name, label, colour in (
            (f"stretch_p{UPPER_PERCENTILE}", f"{UPPER_PERCENTILE}th percentile", colours.ORANGE),
            ("stretch", "Median", colours.BLUE),
        ):
            axes.plot(times, 100 * motion[name], color=colour, linewidth=1.3, label=label)
        axes.legend()
    return plot


def _outline_traces(measures: TissueMeasures, outlines: pd.DataFrame) -> Plot:
    caption = "The change in each outline's area (solid) and perimeter (dashed) since the first frame. A curve breaks "
    caption += "while under half of the outline is visible."
    with drawing("outlines", "Outlines", caption) as (plot, axes):
        clock = _over_time(axes, measures, "Change (%)")
        for (outline_id, rows), colour in zip(outlines.groupby("track_id"), cycle(colours.SERIES), strict=False):
            rows = rows.iloc[:: 1 + len(rows) // MOST_TRACE_FRAMES]
            axes.plot(rows[clock], 100 * (rows.area_ratio - 1), color=colour, label=f"Outline {outline_id}")
            axes.plot(rows[clock], 100 * rows.perimeter_strain, "--", color=colour, linewidth=1)
        axes.legend()
    return plot


def _spectrum(measures: TissueMeasures, spectrum: Spectrum) -> Plot:
    recording, species = measures.recording, measures.definitions.species
    unit, scale = ("per frame", 1) if recording.no_rate else ("per minute", 60)
    bands = BANDS_HZ[species] if species and not recording.no_rate else {}
    highest = spectrum.frequencies[-1]
    if not recording.no_rate:
        fastest_hz = BANDS_HZ[species or "human"]["heart"][1]
        highest = min(highest, 1.3 * max([fastest_hz, *(peak.frequency for peak in measures.peaks)]))
    count = int(np.searchsorted(spectrum.frequencies, highest))
    starts = np.arange(0, count, 1 + count // MOST_SPECTRUM_POINTS)
    curves = [np.maximum.reduceat(amplitude[:count], starts) for amplitude in spectrum.amplitudes()]
    listed = (f"{scale * peak.frequency:.3g} {unit}{' (derived)' * bool(peak.harmonic_of)}" for peak in measures.peaks)
    caption = f"As filmed in grey, and less camera motion in blue. Clear peaks: {', '.join(listed) or 'none'}."
    if any(peak.harmonic_of for peak in measures.peaks):
        caption += " A derived peak, with an open dot, is a harmonic or side band of a rhythm."
    caption += " The grey curve may run off the top."
    caption += f" The shaded bands are those of a {species}." * bool(bands)
    with drawing("spectrum", "Spectrum", caption) as (plot, axes):
        for name, band in bands.items():
            axes.axvspan(
                *np.multiply(scale, band), color=BAND_COLOURS[name], alpha=0.12, linewidth=0, label=name.title()
            )
        for curve, (_, colour) in zip(curves, CURVES, strict=True):
            axes.plot(scale * spectrum.frequencies[starts], curve, color=colour, linewidth=1.2)
        for peak in sorted(measures.peaks, key=lambda peak: -peak.amplitude)[:MOST_PEAK_MARKS]:
            top = scale * peak.frequency, peak.amplitude
            axes.plot(*top, "o", color=colours.INK, markerfacecolor="white" if peak.harmonic_of else None, markersize=4)
            if not peak.harmonic_of:
                backing = {"facecolor": "white", "edgecolor": "none", "pad": 1}
                axes.annotate(f"{top[0]:.3g}", top, (6, 5), textcoords="offset points", bbox=backing)
        if bands:
            axes.legend()
        # The camera's drift may run off the top, so that the rhythms stay readable.
        tallest = max([curves[1].max(), *(peak.amplitude for peak in measures.peaks)])
        axes.set(xlim=(0, scale * highest), ylim=(0, max(1.3 * tallest, 1e-3)), xlabel=f"Frequency ({unit})")
        axes.set_ylabel(f"Amplitude, peak to peak ({recording.length_symbol})")
    return plot


def _strain_map(subject: Subject, measures: TissueMeasures, strain: Strain) -> Plot:
    change = 100 * (strain.area_ratio - 1)
    column = int(np.nansum(np.minimum(abs(change), 50), axis=0).argmax())  # a slipped point cannot choose the frame
    seen = np.isfinite(change[:, column])
    caption = (
        f"The change in each triangle's area from frame {strain.frames[0]} to frame {strain.frames[column]}, when "
        "it was greatest."
    )
    if not _in_space(measures):
        caption += " This strain is apparent: from one camera, coming closer looks like stretching."
    with drawing("strain-map", "Strain map", caption) as (plot, axes):
        axes.set_position((0.01, 0.03, 0.8, 0.94))
        axes.set_axis_off()
        norm = CenteredNorm(0, max(float(np.percentile(abs(change[seen, column]), 95)), 1))
        mesh = PolyCollection(list(strain.pixels[strain.triangles[seen]]), array=change[seen, column], norm=norm)
        mesh.set(cmap="RdBu_r", alpha=0.75, edgecolor="white", linewidth=0.3)
        axes.add_collection(mesh)
        axes.set_aspect("equal")
        axes.autoscale_view()
        axes.invert_yaxis()
        if subject.preview is not None and (field := subject.tracks.field) is not None:
            picture = _first_picture(subject.preview, cv2.IMREAD_GRAYSCALE)
            axes.imshow(
                picture, "gray", interpolation="none", extent=(-0.5, field.width - 0.5, field.height - 0.5, -0.5)
            )
        bar = axes.figure.colorbar(mesh, axes.figure.add_axes((0.84, 0.15, 0.025, 0.7)), label="Change in area (%)")
        bar.outline.set_visible(False)
    return plot


def _methods(measures: TissueMeasures) -> list[str]:
    definitions = measures.definitions
    sentences = [
        f"Only visible points were measured, in frames where at least {LEAST_SEEN_SHARE:.0%} of the points were.",
        "Peak displacement is the median, over points, of each point's greatest distance from where it began, "
        "weighted by the number of frames in which the point was seen.",
        f"Camera motion was taken to be the {_camera_motion(measures)} that best fitted the points in each frame, "
        "and deformation to be the displacement that remained.",
    ]
    if measures.strain is not None:
        sentences.append(
            f"{'Surface' if _in_space(measures) else 'Apparent two-dimensional'} strain was computed on Delaunay "
            "triangles of the first frame's points. Stretch and shortening are the changes of length along the "
            "principal directions; the peaks over time of their medians over triangles are reported, and of the "
            f"{UPPER_PERCENTILE}th percentile of stretch."
        )
    if measures.outlines is not None:
        sentences.append(
            "Outlines were carried by a triangular mesh, fitted without folds to points in and round them."
        )
    if measures.spectrum is not None and not measures.recording.no_rate:
        sentences.append(
            "Rhythms are the clear peaks, other than harmonics and side bands, in the spectra of the motion's "
            f"principal components, with at least {definitions.fewest_cycles:g} cycles in the recording."
        )
        if definitions.species:
            heart, breathing = ("{:g} to {:g} Hz".format(*band) for band in BANDS_HZ[definitions.species].values())
            sentences.append(
                f"Heart and breathing rates are the strongest within {heart} and {breathing} ({definitions.species})."
            )
    return sentences
