"""From cells to videos, to animals, to groups. Each level sees only the values of the one below."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from vivotrack.batch import statistics
from vivotrack.batch.conditions import Conditions, Pair
from vivotrack.batch.job_record import JobRecord
from vivotrack.batch.rows import Row
from vivotrack.measures.populations import POPULATIONS
from vivotrack.measures.result import Quantity

Design = Literal["paired", "unpaired"]
TEST_OF = {"unpaired": "Welch's t-test", "paired": "paired t-test"}

_BY_POPULATION = ("rolling_velocity_um_s", "rolling_flux_per_min", "adherent_count", "emigrated_count")
# The measures that are plotted and tested. A count of rolling cells is not, since it grows with the clip's length.
COMPARED = (
    *("rolling_velocity_um_s", "wandering_velocity_um_s", "rolling_flux_per_min", "rolling_flux_fraction_percent"),
    *("adherent_count", "adherent_per_mm2", "adherent_per_field_mm2"),
    *("vessel_diameter_um", "wall_shear_rate_per_s", "time_paused_percent"),
    *(
        "crawling_percent",
        "crawling_speed_um_min",
        "transmigrating_count",
        "emigrated_count",
        "emigrated_per_10000_um2",
    ),
    *(f"{population}_{key}" for key in _BY_POPULATION for population in POPULATIONS),
    *("heart_rate_per_min", "breathing_rate_per_min", "displacement_um", "deformation_um"),
    *("displacement_mm", "deformation_mm"),
    *("stretch_percent", "stretch_p95_percent", "strain_major_percent"),
)
_P = ("p", "rank_p")
_WHOSE = ["group", "animal"]
_LABELS = [*_WHOSE, "file", "folder"]
_CONTRAST = ["measure", "group", "reference", "test", "n_animals", "n_reference"]


@dataclass(frozen=True)
class Finished:
    """A row with its results. `folder` is relative to the study's."""

    row: Row
    folder: str
    record: JobRecord

    @property
    def labels(self) -> dict[str, str]:
        return dict(zip(_LABELS, (self.row.condition, self.row.animal, self.row.file, self.folder), strict=True))

    def by_vessel(self) -> list[Self]:
        """As one for each of its video's vessels."""
        records = (self.record.model_copy(update={"findings": one}) for one in self.record.findings.vessels)
        return [replace(self, record=record) for record in records] or [self]


@dataclass(frozen=True, eq=False)
class Tables:
    """A study's results. What is in pixels or frames is listed for its video, and goes into no mean and no test.

    Attributes
    ----------
    targets, videos, animals
        One row for each cell or point, for each vessel or view of tissue, and for each animal in each group.
    groups, comparisons
        One row for each measure and group, and for each measure, pair of groups and test.
    compared
        The measures that were tested, by key, each with its label and unit.
    conditions
        Where the sheet has time points, the columns `group` and `reference` hold a group at one of them.
    """

    targets: pd.DataFrame
    videos: pd.DataFrame
    animals: pd.DataFrame
    groups: pd.DataFrame
    comparisons: pd.DataFrame
    compared: dict[str, Quantity]
    conditions: Conditions

    @classmethod
    def of(cls, finished: Sequence[Finished], design: Design | None = None, control: str | None = None) -> Self:
        """Tabulate the rows, and compare each pair of groups, or each group with `control`.

        Groups that share an animal's label are tested by `design`, or both ways if it is None.
        """
        finished = [vessel for done in finished for vessel in done.by_vessel()]
        counts = np.array([done.record.findings.counts for done in finished], bool)
        values = pd.DataFrame(
            [{key: one.value for key, one in done.record.findings.quantities.items()} for done in finished],
            dtype=float,
        )
        shared = values[list(dict.fromkeys(key for done in finished for key in done.record.findings.comparable()))]
        labels = pd.DataFrame([done.labels for done in finished], columns=_LABELS)
        by_animal = labels[_WHOSE].assign(n_videos=1).join(shared)[counts].groupby(_WHOSE, sort=False)
        animals = by_animal.agg({"n_videos": "sum"} | dict.fromkeys(shared, "mean")).reset_index()
        compared, conditions = _compared(finished), Conditions.of([done.row for done in finished])
        return cls(
            _targets(finished),
            _videos(finished, labels, values),
            animals,
            _groups(animals, labels[counts], shared[counts]),
            _comparisons(animals, list(compared), design, list(conditions.pairs(animals.group.unique(), control))),
            compared,
            conditions,
        )


def _targets(finished: Sequence[Finished]) -> pd.DataFrame:
    tables = [done.record.findings.table().assign(**done.labels) for done in finished]
    for table, done in zip(tables, finished, strict=True):
        if done.record.findings.vessel:
            table["vessel"] = done.record.findings.vessel
    table = pd.concat([table for table in tables if len(table)] or tables or [pd.DataFrame(columns=_LABELS)])
    return table[[*_LABELS, *table.columns.drop(_LABELS)]].reset_index(drop=True)


def _videos(finished: Sequence[Finished], labels: pd.DataFrame, values: pd.DataFrame) -> pd.DataFrame:
    values = values.astype({key: "Int64" for key in values if key.endswith("_count")}).assign(
        counted=[done.record.findings.counts for done in finished],
        corrected_by_hand=[done.record.corrected for done in finished],
        notes=[" ".join(done.record.findings.notes) for done in finished],
    )
    if any(numbers := [done.record.findings.vessel for done in finished]):
        values.insert(0, "vessel", [number or 1 for number in numbers])
    extras = pd.DataFrame([done.row.extras for done in finished])
    extras = extras.rename(columns=lambda name: f"{name} (sheet)" if name in (*labels, *values) else name)
    return pd.concat([labels, extras, values], axis=1)


def _groups(animals: pd.DataFrame, labels: pd.DataFrame, values: pd.DataFrame) -> pd.DataFrame:
    video_counts = values.groupby(labels.group).count()
    members = dict(iter(animals.groupby("group", sort=False)))
    rows = [
        {"measure": key, "group": group, "n_videos": video_counts.at[group, key]}
        | asdict(statistics.estimate(members[group][key].dropna().to_numpy()))
        for key in values.dropna(axis=1, how="all")
        for group in members
    ]
    return pd.DataFrame(rows, columns=["measure", "group", "n_videos", *_names(statistics.Estimate)])


def _compared(finished: Sequence[Finished]) -> dict[str, Quantity]:
    """Each of `COMPARED` that was measured in any video."""
    measured = {
        key: Quantity(quantity.label, None, quantity.unit)
        for done in finished
        for key, quantity in done.record.findings.quantities.items()
        if quantity.value is not None
    }
    return {key: measured[key] for key in COMPARED if key in measured}


def _comparisons(animals: pd.DataFrame, keys: list[str], design: Design | None, pairs: list[Pair]) -> pd.DataFrame:
    members = {group: rows.set_index("animal") for group, rows in animals.groupby("group", sort=False)}
    families = []
    for reading in [design] if design else TEST_OF:
        for key in keys:
            family = pd.DataFrame(_contrasts(members, pairs, key, reading == "paired"), columns=_comparison_columns())
            families.append(family.assign(**{f"{p}_holm": statistics.holm(family[p].to_numpy(float)) for p in _P}))
    table = pd.concat(families or [pd.DataFrame(columns=_comparison_columns())])
    # Groups that share no animal get the same test on either reading. Its p is the more cautious of the two.
    for name in (f"{p}_holm" for p in _P):
        table[name] = table.groupby(_CONTRAST[:4])[name].transform("max")
    table = table.drop_duplicates(_CONTRAST[:4])
    return table.sort_values("measure", key=lambda column: column.map(keys.index), kind="stable", ignore_index=True)


def _contrasts(
    members: dict[str, pd.DataFrame], pairs: list[Pair], key: str, pair_up: bool
) -> Iterator[dict[str, object]]:
    for reference, group, is_over_time in pairs:
        values, base = members[group][key], members[reference][key]
        is_paired = (pair_up or is_over_time) and values.index.isin(base.index).any()
        values, base = values.dropna(), base.dropna()
        if is_paired:
            values, base = values.align(base, join="inner")
        result = (statistics.paired if is_paired else statistics.welch)(values.to_numpy(), base.to_numpy())
        contrast = key, group, reference, TEST_OF["paired" if is_paired else "unpaired"], len(values), len(base)
        yield dict(zip(_CONTRAST, contrast, strict=True)) | asdict(result)


def _comparison_columns() -> list[str]:
    *numbers, rank_p, reason = _names(statistics.Difference)
    return [*_CONTRAST, *numbers, "p_holm", rank_p, "rank_p_holm", reason]


def _names(kind: type) -> list[str]:
    return [field.name for field in fields(kind)]
