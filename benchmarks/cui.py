"""The experiments of Cui et al. (2008): Table 1 and Figures 2-5 on venules, and Figure 7 on look-alikes."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.cases import Case, venules
from benchmarks.output import Results, claims, figure, listed
from benchmarks.runner import Runner
from vivotrack import Tracks, track_cells
from vivotrack.cells.affine import Affine
from vivotrack.core.video import Video
from vivotrack.scoring import cell_scores_by_target, match
from vivotrack.synthetic import Lookalikes

MEASURES = {
    "frames_tracked_pct": "Frames tracked, %",
    "last_frame_tracked_pct": "Last frame tracked, %",
    "all_frames_tracked_pct": "All frames tracked, %",
    "rmse_um": "RMSE, µm",
}
PUBLISHED = pd.DataFrame(
    [(72, 58, 42, 0.95), (75, 54, 44, 0.79), (89, 82, 75, 0.74)], ["snake", "monte-carlo", "affine"], list(MEASURES)
)
# Sequences in which affine tracked more, as many and fewer frames than each baseline.
PUBLISHED_DUELS = {
    ("dark", "snake"): (18, 0, 2),
    ("dark", "monte-carlo"): (9, 7, 4),
    ("bright", "snake"): (7, 22, 1),
    ("bright", "monte-carlo"): (15, 14, 1),
}
SETTINGS = {
    "Section 3.2": {"affine_weight": 10, "edge_weight": 2.5, "shape_sigma_px": 5, "particles": 300},
    "Section 3.1": {},
}
RANDOM_SEEDS = 10


def target_scores(runner: Runner, cases: list[Case]) -> pd.DataFrame:
    """Cui's measures, one row per tracker, clip and target."""
    scores = {
        (name, case.group): cell_scores_by_target(runner.matching("cells", name, case))
        for name in runner.trackers("cells")
        for case in cases
    }
    return pd.concat(scores, names=["Tracker", "Clip"])


def cells(runner: Runner) -> Results:
    """Table 1 and Figures 2-5."""
    cases = list(venules(runner.cache, runner.quick))
    scores = target_scores(runner, cases)
    means = scores.groupby("Tracker", sort=False)[list(MEASURES)].mean()
    dark = pd.concat({case.group: case.truth.table.groupby("track_id").dark.first() for case in cases})
    share = scores.frames_tracked_pct.unstack("Tracker").reindex(dark.index)
    tracked = (share * len(cases[0].video()) / 100).round()
    frames = {"dark": tracked[dark], "bright": tracked[~dark]}
    table = means.rename(columns=MEASURES)
    table.insert(1, "in dark cells, %", share[dark].mean())
    table["Published, same order"] = PUBLISHED.apply(lambda row: "{:.0f}, {:.0f}, {:.0f}, {}".format(*row), axis=1)
    return {
        "cui-table-1": table,
        "cui-claims": _claims(means.loc[PUBLISHED.index], frames),
        "cui-figures-2-3": _bars(means),
        "cui-figures-4-5": _by_sequence(frames),
    }


def _claims(means: pd.DataFrame, frames: dict[str, pd.DataFrame]) -> pd.DataFrame:
    rows = [("`affine` has the lowest RMSE", listed(means.rmse_um, 2), means.rmse_um.idxmin() == "affine")]
    for measure in list(MEASURES)[:3]:
        best = means[measure].affine > means[measure].drop("affine").max()
        rows.append((f"`affine` leads in {MEASURES[measure][:-3].lower()}", listed(means[measure]), best))
    for (kind, rival), published in PUBLISHED_DUELS.items():
        lead = frames[kind].affine - frames[kind][rival]
        more, same, fewer = (lead > 0).sum(), (lead == 0).sum(), (lead < 0).sum()
        claim = "In {} cells `affine` beats `{}`: more frames in {}, as many in {}, fewer in {}"
        rows.append((claim.format(kind, rival, *published), f"{more}, {same}, {fewer}", more > fewer))
    return claims(*rows)


def _bars(means: pd.DataFrame) -> Figure:
    made = figure(len(MEASURES))
    for axes, (measure, label) in zip(made.axes, MEASURES.items(), strict=True):
        axes.barh(means.index, means[measure], color="#9db8d2")
        axes.plot(PUBLISHED[measure], PUBLISHED.index, "k|", markersize=14, markeredgewidth=2, label="published")
        axes.set(xlabel=label, ylim=(len(means) - 0.5, -0.5))
        axes.label_outer()
    made.legend(handles=made.axes[0].lines, loc="outside upper right", frameon=False)
    return made


def _by_sequence(frames: dict[str, pd.DataFrame]) -> Figure:
    made = figure(rows=2, height=2.2)
    for axes, (kind, tracked) in zip(made.axes, frames.items(), strict=True):
        for place, name in enumerate(PUBLISHED.index):
            axes.bar(np.arange(1, len(tracked) + 1) + 0.27 * (place - 1), tracked[name], 0.27, label=name)
        axes.set(xlabel=f"Sequence with a {kind} cell", ylabel="Frames tracked", xticks=range(1, len(tracked) + 1))
    made.legend(handles=made.axes[0].containers, loc="outside upper right", ncols=3, frameon=False)
    return made


def lookalikes(runner: Runner) -> Results:
    """Section 3.2 and Figure 7, with that section's settings and with those for leukocytes."""
    scene = Lookalikes(frames=30) if runner.quick else Lookalikes()
    video, truth = scene.video(), scene.truth()
    runs = {
        (name, seed): track_cells(video, truth[:1], Affine(random_seed=seed, **settings))
        for name, settings in SETTINGS.items()
        for seed in range(1 if runner.quick else RANDOM_SEEDS)
    }
    rows = {}
    for run, tracks in runs.items():
        errors_px = match(tracks, truth, pair_by="id").labels.error_px
        rows[run] = {
            "Runs on the target in every frame, %": 100.0 * (errors_px < truth.radius_px).all(),
            "Mean error, px": errors_px.mean(),
            "Last radius over first": tracks.table.radius_px.iloc[-1] / tracks.table.radius_px.iloc[0],
        }
    table = pd.DataFrame(rows).T.groupby(level=0, sort=False).mean().rename_axis("Settings of")
    return {"cui-lookalikes": table, "cui-figure-7": _outlines(video, {name: runs[name, 0] for name in SETTINGS})}


def _outlines(video: Video, runs: dict[str, Tracks]) -> Figure:
    numbers = np.linspace(0, len(video) - 1, 4).astype(int)
    made = figure(len(numbers), len(runs), height=2.1)
    panels = ((name, tracks, number) for name, tracks in runs.items() for number in numbers)
    for axes, (name, tracks, number) in zip(made.axes, panels, strict=True):
        axes.imshow(video.frame(number).pixels, cmap="gray", vmin=0, vmax=255)
        outline, centre = (table[table.frame == number] for table in (tracks.outlines, tracks.table))
        axes.fill(outline.x, outline.y, fill=False, color="red")
        axes.plot(centre.x, centre.y, "r*")
        axes.set_title(f"{name}, frame {number}", size=10)
        axes.set_axis_off()
    return made
