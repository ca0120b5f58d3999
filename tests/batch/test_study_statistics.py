from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.meta_analysis import effectsize_smd
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.weightstats import CompareMeans, DescrStatsW
from studies import finished

from vivotrack.batch import Tables, statistics
from vivotrack.batch.notes import study_notes

VELOCITY = "rolling_velocity_um_s"


@st.composite
def two_samples(draw):
    random = np.random.default_rng(draw(st.integers(0, 1000)))
    shift, spread = draw(st.floats(-30, 30)), draw(st.floats(0.2, 5))
    return random.normal(shift, spread, draw(st.integers(3, 12))), random.normal(0, 1, draw(st.integers(3, 12)))


def assert_agrees(ours, t_p_and_df, interval):
    assert (ours.t, ours.p, ours.df, ours.ci_low, ours.ci_high) == pytest.approx((*t_p_and_df, *interval))


@given(two_samples())
def test_welch_agrees_with_statsmodels(samples):
    a, b = samples
    ours = statistics.welch(a, b)
    theirs = CompareMeans.from_data(a, b)
    assert_agrees(ours, theirs.ttest_ind(usevar="unequal"), theirs.tconfint_diff(usevar="unequal"))
    g, _ = effectsize_smd(a.mean(), a.std(ddof=1), len(a), b.mean(), b.std(ddof=1), len(b))
    assert ours.hedges_g == pytest.approx(g, rel=0.004)  # theirs approximates the correction
    student, root = stats.ttest_ind(a, b), (1 / len(a) + 1 / len(b)) ** -0.5
    tails = stats.nct.cdf(student.statistic, student.df, np.array([ours.g_ci_low, ours.g_ci_high]) * root)
    assert tails == pytest.approx([0.975, 0.025], abs=1e-5)


@given(two_samples())
def test_paired_test_and_interval_of_a_mean_agree_with_statsmodels(samples):
    a, b = (sample[: min(map(len, samples))] for sample in samples)
    assert_agrees(statistics.paired(a, b), DescrStatsW(a - b).ttest_mean(), DescrStatsW(a - b).tconfint_mean())
    mean = statistics.estimate(a)
    assert (mean.ci_low, mean.ci_high) == pytest.approx(DescrStatsW(a).tconfint_mean())


def test_holm_agrees_with_statsmodels_and_skips_missing_tests():
    p = np.array([0.04, np.nan, 0.01, 0.03, 0.9, 0.6])
    adjusted = statistics.holm(p)
    assert np.isnan(adjusted[1])
    assert np.delete(adjusted, 1) == pytest.approx(multipletests(np.delete(p, 1), method="holm")[1])


@pytest.mark.parametrize("test", [statistics.welch, statistics.paired])
def test_equal_values_give_no_test(test):
    result = test(np.full(3, 0.1), np.array([0.3, 0.1 + 0.2, 0.3]))
    assert np.isnan(result.p)
    assert result.reason
    assert result.difference == pytest.approx(-0.2)


@cache
def vessel(group, animal, speed):
    return finished(group, animal, [speed])


def velocity_tests(vessels, **keywords):
    comparisons = Tables.of([vessel(*one) for one in vessels], **keywords).comparisons
    return comparisons[comparisons.measure == VELOCITY]


def test_cells_are_not_independent():
    """Hundreds of cells make a chance difference between three and three animals look certain."""
    random = np.random.default_rng(0)
    speeds = {"WT": [30, 40, 50], "KO": [36, 47, 55]}
    tables = Tables.of(
        [
            finished(group, f"{group}{speed}", random.normal(speed, 3, 100))
            for group in speeds
            for speed in speeds[group]
        ]
    )
    pooled = stats.ttest_ind(*(cells for _, cells in tables.targets.groupby("group")[VELOCITY]))
    test = tables.comparisons.set_index("measure").loc[VELOCITY]
    assert pooled.pvalue < 1e-10
    assert (test.n_animals, test.n_reference) == (3, 3)
    assert test.p == pytest.approx(stats.ttest_ind(*speeds.values(), equal_var=False).pvalue, abs=0.06)
    assert test.p > 0.4


def test_an_animal_counts_once_however_many_vessels_and_cells_it_has():
    tables = Tables.of([finished("WT", "m1", [10] * 9), vessel("WT", "m1", 20), vessel("WT", "m2", 45)])
    assert tables.animals[VELOCITY].tolist() == pytest.approx([15, 45])
    group = tables.groups.set_index("measure").loc[VELOCITY]
    assert (group["mean"], group.n_animals, group.n_videos) == pytest.approx((30, 2, 3))
    assert tables.comparisons.empty


SAME_LABELS = [("pre", "1", 10), ("pre", "2", 20), ("pre", "3", 30), ("post", "3", 33), ("post", "1", 12)]


def test_one_label_in_two_groups_is_not_guessed_at():
    unpaired, paired = velocity_tests(SAME_LABELS).itertuples()
    assert unpaired.p == pytest.approx(stats.ttest_ind([33, 12], [10, 20, 30], equal_var=False).pvalue)
    assert paired.p == pytest.approx(stats.ttest_rel([33, 12], [30, 10]).pvalue)
    assert (paired.n_animals, paired.n_reference, paired.p_holm) == (2, 2, paired.p)
    rows = [vessel(*one) for one in SAME_LABELS]
    assert "--design paired" in next(study_notes(rows, Tables.of(rows), None))


@pytest.mark.parametrize(("design", "name"), [("paired", "paired t-test"), ("unpaired", "Welch's t-test")])
def test_the_design_chooses_the_test(design, name):
    assert velocity_tests(SAME_LABELS, design=design).test.tolist() == [name]


THREE = [
    (group, f"{group}{speed}", speed) for group, low in (("a", 10), ("b", 20), ("c", 40)) for speed in (low, low + 3)
]


def test_several_groups_are_compared_in_pairs_with_holms_adjustment():
    tests = velocity_tests(THREE)
    assert (tests.group + tests.reference).tolist() == ["ba", "ca", "cb"]
    assert tests.difference.tolist() == pytest.approx([10, 30, 20])
    assert tests.p_holm.tolist() == pytest.approx(multipletests(tests.p, method="holm")[1])


def test_a_control_is_the_reference_of_every_test():
    tests = velocity_tests(THREE, control="b")
    assert (tests.group + tests.reference).tolist() == ["ab", "cb"]
    assert tests.difference.tolist() == pytest.approx([-10, 20])


def test_a_group_of_one_animal_has_no_test():
    (test,) = velocity_tests([*THREE[:2], ("b", "m", 20), ("b", "m", 23)]).itertuples()
    assert np.isnan([test.p, test.ci_low, test.hedges_g]).all()
    assert "two or more animals" in test.reason


def test_pixels_are_never_averaged_with_micrometres():
    rows = [finished("WT", "m1", [100], pixel_size_um=None), vessel("WT", "m1", 20), vessel("WT", "m2", 45)]
    tables = Tables.of(rows)
    assert tables.animals[VELOCITY].tolist() == pytest.approx([20, 45])
    assert [key for key in tables.compared if "velocity" in key] == [VELOCITY]
    assert "no pixel size are left out" in next(study_notes(rows, tables, None))


def test_videos_with_no_scale_are_never_compared_in_pixels():
    rows = [finished(group, f"{group}{speed}", [speed], pixel_size_um=None) for group in "ab" for speed in (20, 30)]
    tables = Tables.of(rows)
    assert tables.videos.rolling_velocity_px_s.tolist() == pytest.approx([20, 30] * 2)
    for keys in (tables.compared, tables.animals, tables.groups.measure, tables.comparisons.measure):
        assert [key for key in keys if "_px" in key] == []
    assert "not compared: add a column pixel_size" in next(study_notes(rows, tables, None))


def test_definitions_that_differ_between_videos_are_pointed_out():
    rows = [finished("WT", "m1", [20], adhesion_s=1, blood_count_per_ul=4000), vessel("WT", "m2", 45)]
    (note,) = study_notes(rows, Tables.of(rows), None)
    assert note.endswith(": adhesion_s.")
