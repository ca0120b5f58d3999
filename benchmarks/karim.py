"""The experiments of Karim et al.: Table 1 and Figures 4, 7, 9 and 10; and whole trackers on the same clips."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.cases import MOTIONS, Case, organs
from benchmarks.output import Results, claims, figure, listed
from benchmarks.runner import Runner
from vivotrack.scoring import point_scores
from vivotrack.tissue.log_ratio import LogRatio
from vivotrack.tissue.log_ratio.features import Features, white_level
from vivotrack.tissue.log_ratio.matching import Matcher
from vivotrack.tissue.log_ratio.tracker import choose_keypoints

NORMALITY = ["lilliefors", "jarque-bera", "both", "either"]
RULES = ["none", "THD", "DW"]
BASELINES = ["THRES", "DR", "NNT", "NNDR"]
THRESHOLDS = (0.4, 0.6, 0.8)
# Each name's figure is the mean over its variants.
VARIANTS = (
    [(name, LogRatio(normality=name, distance_rule="none")) for name in NORMALITY]
    + [(name, LogRatio(distance_rule=name.lower())) for name in RULES]
    + [(name, LogRatio(matching=name.lower(), match_threshold=tau)) for name in BASELINES for tau in THRESHOLDS]
)
PUBLISHED_TABLE_1 = {
    "Rotation": "18.32, 18.10, 14.83",
    "Scale": "28.47, 35.37, 22.13",
    "Heartbeat": "14.81, 15.95, 13.32",
    "Liver": "17.81, 19.28, 14.92",
    "Translation": "20.58, 24.21, 17.31",
    "Average": "20.00, 22.58, 16.50",
}
PUBLISHED_QUARTILES_PX = (4.5, 15.0)
HALVED = 1.75  # what is taken for "almost two times"
POINT_MEASURES = {
    "mean_error_px": "Mean error, px",
    "delta_avg_pct": "δ avg, %",
    "jaccard_pct": "Jaccard, %",
    "occlusion_accuracy_pct": "Occlusion accuracy, %",
}


def clip_scores(runner: Runner, cases: list[Case], trackers: list[str] | None = None) -> pd.DataFrame:
    """The measures of these trackers of points, or of all: one row per tracker and clip."""
    rows = [
        {"Tracker": name, "Clip": case.group} | point_scores(runner.matching("tissue", name, case))
        for name in trackers or runner.trackers("tissue")
        for case in cases
    ]
    return pd.DataFrame(rows).set_index(["Tracker", "Clip"])[list(POINT_MEASURES)].astype(float)


def tissue(runner: Runner) -> Results:
    """Every tracker of tissue on a sample of the keypoints, scored in every frame whether it matched or not."""
    scores = clip_scores(runner, list(organs(runner.cache, runner.quick)))
    return {"tissue-trackers": scores.groupby("Tracker", sort=False).mean().rename(columns=POINT_MEASURES)}


def matching(runner: Runner) -> Results:
    """The matchers on the same keypoints and descriptors, scored on their matches only (eq. 6)."""
    frames, errors = [], {motion: [] for motion in MOTIONS}
    for case in organs(runner.cache, runner.quick):
        for row, errors_px in _match_errors(case):
            frames.append(row)
            if row["name"] == "none":
                errors[case.group].append(errors_px)
    by_frame = pd.DataFrame(frames)
    by_motion = by_frame.groupby(["motion", "name", "tau"]).mean().groupby(["motion", "name"]).mean()
    med, share = (by_motion[column].unstack().loc[list(MOTIONS)].rename_axis("Motion") for column in ("med", "share"))
    med.loc["Average"] = med.mean()
    errors_px = {motion: np.concatenate(parts) for motion, parts in errors.items()}
    matchers = med[RULES + BASELINES].T.rename_axis("Matcher").assign(**{"Matched, %": 100 * share.mean()})
    return {
        "karim-table-1": med[NORMALITY].assign(**{"Published: Lilliefors, Jarque-Bera, the two": PUBLISHED_TABLE_1}),
        "karim-distances": _distances(errors_px),
        "karim-matchers": matchers,
        "karim-claims": _claims(med),
        "karim-figure-4": _boxes(errors_px),
        "karim-figure-7": _by_frame(by_frame),
        "karim-figures-9-10": _bars(med[[*BASELINES, "DW"]]),
    }


def _match_errors(case: Case) -> list[tuple[dict[str, object], np.ndarray]]:
    """For each variant and frame, a row of means and the error of each match whose point is still in view."""
    frames, default = [frame.pixels for frame in case.video().frames(grey=True)], LogRatio()
    first, *later = (Features(pixels, white_level(frames[0]), default) for pixels in frames)
    keypoints = choose_keypoints(first, None, default)
    truth = case.scene.truth(first.places[keypoints])
    places = truth[["x", "y"]].where(truth.visible).to_numpy().reshape(len(keypoints), len(frames), 2)
    results = []
    for name, method in VARIANTS:
        matcher = Matcher(method, first, keypoints)
        for number, features in enumerate(later, 1):
            matches = matcher.step(features)
            errors_px = pd.Series(np.hypot(*(features.places[matches.keypoints] - places[matches.points, number]).T))
            row = {"motion": case.group, "name": name, "tau": method.match_threshold, "frame": number}
            means = {"med": errors_px.mean(), "share": matcher.matched[~np.isnan(places[:, number, 0])].mean()}
            results.append((row | means, errors_px.dropna().to_numpy()))
    return results


def _distances(errors_px: dict[str, np.ndarray]) -> pd.DataFrame:
    """CF by equation 7, and Td before the paper's allowance, from the errors' lower and upper quartiles."""
    quartiles = np.mean([np.percentile(errors, (25, 75)) for errors in errors_px.values()], axis=0)
    names = pd.Index(["CF: mean lower quartile", "Td: mean upper quartile"], name="Distance")
    return pd.DataFrame({"Here, px": quartiles, "Published, px": PUBLISHED_QUARTILES_PX}, names)


def _claims(med: pd.DataFrame) -> pd.DataFrame:
    average, motions = med.loc["Average"], med.drop("Average")
    singles = average[NORMALITY[:2]].min()
    rules_won = (motions[RULES].idxmin(axis=1) == "DW").sum()
    baselines_won = (motions[BASELINES].min(axis=1) > motions.DW).sum()
    gain = average.none / average.DW
    return claims(
        (
            "Two normality tests beat one, if a candidate must pass both",
            listed(average[NORMALITY[:3]]),
            average.both < singles,
        ),
        ("The same, if it may pass either", listed(average[["either"]]), average.either < singles),
        ("DW beats THD, which beats no distance rule", listed(average[RULES]), average.DW < average.THD < average.none),
        ("DW is the best rule for every motion", f"for {rules_won} of 5", rules_won == len(MOTIONS)),
        ("A distance rule almost halves the error", f"DW divides it by {gain:.1f}", gain >= HALVED),
        ("THRES is the worst matcher", listed(average[BASELINES]), average[[*BASELINES, "DW"]].idxmax() == "THRES"),
        ("NNT and NNDR beat DR", "as above", max(average.NNT, average.NNDR) < average.DR),
        ("DW beats all four baselines on average", listed(average[["DW"]]), average[BASELINES].min() > average.DW),
        ("DW beats them for four motions of five", f"for {baselines_won} of 5", baselines_won >= 4),
    )


def _boxes(errors_px: dict[str, np.ndarray]) -> Figure:
    made = figure(height=2.6)
    made.axes[0].boxplot(list(errors_px.values()), tick_labels=list(errors_px), showfliers=False)
    made.axes[0].set_ylabel("Error of a match, px")
    return made


def _by_frame(by_frame: pd.DataFrame) -> Figure:
    made, med = figure(len(MOTIONS), height=2.6), by_frame.groupby(["motion", "name", "frame"]).med.mean()
    for axes, motion in zip(made.axes, MOTIONS, strict=True):
        for rule in RULES:
            axes.plot(med[motion, rule], label=rule)
        axes.set(title=motion, xlabel="Frame", ylim=(0, None))
    made.axes[0].set_ylabel("Mean error distance, px")
    made.legend(handles=made.axes[0].lines, loc="outside upper right", ncols=3, frameon=False)
    return made


def _bars(med: pd.DataFrame) -> Figure:
    made = figure()
    med.plot.bar(ax=made.axes[0], rot=0, logy=True, xlabel="", ylabel="Mean error distance, px", legend=False)
    made.legend(loc="outside upper right", ncols=med.shape[1], frameon=False)
    return made
