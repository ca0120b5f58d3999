"""Find and follow cells in recordings that people have labelled, beside trackpy: `python -m benchmarks.recordings`."""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from benchmarks.output import save
from vivotrack import Automatic, InputError, open_video, track_cells
from vivotrack.core.arrays import Array
from vivotrack.scoring import match

GATE_DIAMETERS = 0.65
FEWEST_EXAMPLES = 20
CLICKED_METHODS = ("linked", "optical-flow")
PEER_QUOTAS = np.linspace(0.6, 1.3, 8)  # of the number of labels; trackpy keeps that many of its brightest spots


@dataclass(frozen=True)
class Recording:
    """Frames, and labels of `frame, x, y` with `track_id` if cells were followed. Within the margin nothing counts."""

    frames: Array
    labels: pd.DataFrame
    diameter_px: float
    margin_px: float

    def scores(self, found: pd.DataFrame, skipped: frozenset[int] = frozenset()) -> dict[str, float]:
        """F1 of the detections and of the links from frame to frame, in the frames that are not skipped."""
        labels, found = (rows[~rows.frame.isin(skipped)].reset_index(drop=True) for rows in (self.labels, found))
        found["label"] = self._labels_of(found, labels)
        counts = self._is_inner(labels)
        found = found[np.where(found.label >= 0, counts[found.label.clip(0)], self._is_inner(found))]
        scores = {"F1": 200 * (found.label >= 0).sum() / (counts.sum() + len(found))}
        if "track_id" in labels and "track_id" in found:
            true, said = _links(labels.assign(label=labels.index)[counts]), _links(found)
            # A track that runs on from a mother into a daughter is no error.
            by_cell = labels.groupby("track_id").frame
            said = said[~(said.label.isin(by_cell.idxmax()) & said.next.isin(by_cell.idxmin()))]
            scores["Links F1"] = 200 * len(true.merge(said)) / (len(true) + len(said))
        return scores

    def followed_pct(self, method: str) -> float:
        """Each cell of the first frame is clicked. The share of their later labels that its track is near."""
        clicks = self.labels.query("frame == 0")[["track_id", "x", "y"]]
        tracks = track_cells(open_video(self.frames), clicks, method)
        labels = match(tracks, self.labels[self.labels.track_id.isin(clicks.track_id)], pair_by="id").labels
        return 100 * float((labels.query("frame > 0").error_px < GATE_DIAMETERS * self.diameter_px).mean())

    def _is_inner(self, rows: pd.DataFrame) -> Array:
        _, height, width = self.frames.shape[:3]
        inset_px = np.minimum.reduce([rows.x, rows.y, width - rows.x, height - rows.y])
        return np.asarray(inset_px >= self.margin_px)

    def _labels_of(self, found: pd.DataFrame, labels: pd.DataFrame) -> Array:
        """The row of the label that each detection is paired with, or -1."""
        paired, gate_px = np.full(len(found), -1), GATE_DIAMETERS * self.diameter_px
        for frame, here in found.groupby("frame"):
            wanted = labels[labels.frame == frame]
            is_far = (distances := cdist(here[["x", "y"]], wanted[["x", "y"]])) >= gate_px
            rows, columns = linear_sum_assignment(np.where(is_far, gate_px * len(found), distances))
            is_pair = ~is_far[rows, columns]
            paired[here.index[rows[is_pair]]] = wanted.index[columns[is_pair]]
        return paired


def _links(rows: pd.DataFrame) -> pd.DataFrame:
    """The labels at the two ends of each step of one frame."""
    later = rows[["track_id", "frame", "label"]].assign(frame=rows.frame - 1).rename(columns={"label": "next"})
    return rows.merge(later, on=["track_id", "frame"])[["label", "next"]]


def _ours(recording: Recording, examples: pd.DataFrame | None = None) -> pd.DataFrame:
    return track_cells(open_video(recording.frames), method=Automatic(examples=examples)).table.query("visible")


def _trackpy(recording: Recording) -> Callable[[], pd.DataFrame]:
    """trackpy's locate and link, told the diameter, and with the polarity and least mass that suit the labels best."""
    import trackpy

    trackpy.quiet()
    frames = recording.frames.astype(float)
    locate = partial(trackpy.batch, diameter=round(recording.diameter_px) | 1, processes=1, characterize=False)
    tries = []
    for pictures in (frames, frames.max() - frames):
        spots = locate(pictures, separation=0.6 * recording.diameter_px)
        tries += [(spots.nlargest(round(quota * len(recording.labels)), "mass"), pictures) for quota in PEER_QUOTAS]
    best, pictures = max(tries, key=lambda one: recording.scores(one[0])["F1"])

    def run() -> pd.DataFrame:
        spots = locate(pictures, separation=0.6 * recording.diameter_px, minmass=0.999 * best.mass.min())
        linked = trackpy.link(spots, recording.diameter_px, memory=1, adaptive_stop=1)
        return linked.rename(columns={"particle": "track_id"})

    return run


def compared(recording: Recording) -> dict[tuple[str, str], float]:
    """Each tracker's scores and seconds, by tracker and measure. The frames that gave examples are not scored."""
    counts, last = recording.labels.frame.value_counts(), len(recording.frames) - 1
    taught = frozenset([0] if counts.get(0, 0) >= FEWEST_EXAMPLES else [0, last // 2, last])
    examples = recording.labels.loc[recording.labels.frame.isin(taught), ["frame", "x", "y"]]
    trackers = {
        "vivotrack": (partial(_ours, recording), frozenset()),
        "with examples": (partial(_ours, recording, examples), taught),
        "trackpy": (_trackpy(recording), frozenset()),
    }
    results = {}
    for name, (track, skipped) in trackers.items():
        track()  # warms it up
        start, found = time.perf_counter(), track()
        measured = {"Seconds": time.perf_counter() - start} | recording.scores(found, skipped)
        results |= {(name, measure): value for measure, value in measured.items()}
    if "track_id" in recording.labels:
        results |= {(method, "Clicked"): recording.followed_pct(method) for method in CLICKED_METHODS}
    return results


def read_recordings(folder: Path) -> dict[str, Recording]:
    if not (folder / "sets.csv").is_file():
        raise InputError(f"{folder} has no sets.csv: list each recording's name, diameter_px and margin_px in one")
    return {
        name: Recording(
            np.stack([frame.pixels for frame in open_video(folder / f"{name}.tif").frames(grey=True)]),
            pd.read_csv(folder / f"{name}.csv"),
            diameter_px,
            margin_px,
        )
        for name, diameter_px, margin_px in pd.read_csv(folder / "sets.csv").itertuples(index=False)
    }


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.recordings", description=__doc__)
    parser.add_argument("folder", type=Path, help="NAME.tif and NAME.csv for each row of its sets.csv")
    parser.add_argument("-o", "--output", type=Path, default=Path("benchmark-results"))
    parser.add_argument("--update-docs", action="store_true", help="put the results into docs/benchmarks.md")
    options = parser.parse_args()
    try:
        table = pd.DataFrame({name: compared(one) for name, one in read_recordings(options.folder).items()}).T
    except InputError as error:
        parser.exit(2, f"{error}\n")
    table.loc["Mean"] = table.mean()
    options.output.mkdir(parents=True, exist_ok=True)
    parts = {"recordings-f1": "F1", "recordings-links": "Links F1", "recordings-clicked": "Clicked"}
    parts |= {"recordings-seconds": "Seconds"}
    results = {
        name: table.xs(measure, axis=1, level=1).dropna(how="all").rename_axis("Recording")
        for name, measure in parts.items()
        if measure in table.columns.levels[1]
    }
    save(results, options.output, options.update_docs)


if __name__ == "__main__":
    main()
