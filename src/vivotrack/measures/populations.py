"""Tell labelled cells from unlabelled ones by their brightness in another channel."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.core.tracks import LABEL
from vivotrack.measures.result import Quantity, quantity

POPULATIONS = ("labelled", "unlabelled")
NO_SPLIT = "the cells' label shows no two populations (give --label-threshold)"
_DIM = 0.05  # of the bright cells' label; below it, differences are noise
_LEAST_RATIO, _LEAST_SPREADS = 2.5, 3.0  # by which the labelled cells stand out from the others, and from their spread
# These describe the vessel or the clip, and are the same for both populations.
_SHARED = ("vessel_", "mean_blood", "wall_shear", "critical_", "total_flux", "duration_", "unexplained_")
_OF_BLOOD = ("rolling_flux_fraction", "adhesion_efficiency")  # these would need each population's own blood count


class Labels(NamedTuple):
    """Each track's median brightness by its id, and the threshold above which it is labelled, if there is one."""

    intensities: pd.Series
    threshold: float | None

    @classmethod
    def of(cls, table: pd.DataFrame, threshold: float | None) -> Self:
        intensities = table[LABEL].groupby(table.track_id).median().dropna()
        return cls(intensities, _found_threshold(intensities.to_numpy()) if threshold is None else threshold)

    def population_of(self, track_ids: pd.Series) -> pd.Series:
        """Empty where it is not known."""
        if self.threshold is None:
            return pd.Series(None, track_ids.index, "str")
        return track_ids.map((self.intensities > self.threshold).map({True: POPULATIONS[0], False: POPULATIONS[1]}))

    def quantities(self, by_population: dict[str, dict[str, Quantity]]) -> dict[str, Quantity]:
        """Under keys that begin with the population's name."""
        unknown = NO_SPLIT if self.threshold is None else None
        return {"label_threshold": quantity("Threshold of the label", self.threshold, "", unknown)} | {
            f"{name}_{key}": quantity(f"{one.label} ({name})", one.value, one.unit, unknown, one.reason)
            for name, quantities in by_population.items()
            for key, one in quantities.items()
            if not key.startswith((*_SHARED, *_OF_BLOOD))
        }


def _found_threshold(intensities: Array) -> float | None:
    """Otsu's, on a logarithmic scale since labelled cells vary widely. None unless it parts two clear groups."""
    values = np.sort(intensities)
    if len(values) < 2 or values[-1] <= 0:
        return None
    floor = _DIM * values[-1]
    levels, below = np.log(values.clip(0) + floor), np.arange(1, len(values))
    split = 1 + np.argmax(np.cumsum(levels - levels.mean())[:-1] ** 2 / (below * below[::-1]))
    dim, bright = values[:split], np.median(values[split:])
    if bright < max(_LEAST_RATIO * np.abs(dim).mean(), dim.mean() + _LEAST_SPREADS * np.ptp(dim) / 2):
        return None
    return float(np.exp(levels[split - 1 : split + 1].mean()) - floor)
