"""Whether tracks and labels give the same velocities."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.scoring.accuracy import known
from vivotrack.scoring.matching import Matching

LIMITS_IN_SD = 1.96  # hold 95% of normally distributed differences


@dataclass(frozen=True, eq=False)
class VelocityAgreement:
    """The analysis of Bland and Altman (1986).

    Attributes
    ----------
    velocities
        `tracks` and `truth`, one row per target.
    unit
        Such as "um/s", or "px/frame" with neither a scale nor a rate.
    """

    velocities: pd.DataFrame
    unit: str

    @property
    def differences(self) -> pd.Series:
        return self.velocities.tracks - self.velocities.truth

    @property
    def bias(self) -> float | None:
        """The mean of tracks less truth."""
        return known(self.differences.mean())

    @property
    def limits(self) -> tuple[float, float] | None:
        """The 95% limits of agreement, which need two targets."""
        mean, reach = self.differences.mean(), LIMITS_IN_SD * self.differences.std()
        return (float(mean - reach), float(mean + reach)) if len(self.velocities) > 1 else None

    @property
    def correlation(self) -> float | None:
        """Pearson's r, which needs three targets whose velocities differ."""
        return known(self.velocities.corr(min_periods=3).to_numpy()[0, 1])


def velocity_agreement(matching: Matching) -> VelocityAgreement:
    """Each target's net distance over time, between the first and the last frame in which both sides see it.

    If the tracks' frames were registered, both sides are measured relative to the tissue.
    """
    labels = matching.labels[matching.labels.visible & matching.labels.visible_found]
    labels = labels[labels.track_id.duplicated(keep=False)]
    first, last = (labels.drop_duplicates("track_id", keep=end) for end in ("first", "last"))
    clock = "time_s" if labels.time_s.notna().all() else "frame"
    elapsed = last[clock].to_numpy() - first[clock].to_numpy()

    def velocity(columns: list[str]) -> Array:
        start, end = (rows[columns].to_numpy() for rows in (first, last))
        if matching.field is not None:
            start = matching.field.to_tissue(start, first.frame.to_numpy())
            end = matching.field.to_tissue(end, last.frame.to_numpy())
        return np.asarray(
            np.linalg.norm((end - start) * (1 if matching.to_um is None else matching.to_um), axis=1) / elapsed
        )

    velocities = pd.DataFrame(
        {"tracks": velocity(["x_found", "y_found"]), "truth": velocity(["x", "y"])}, first.track_id
    )
    return VelocityAgreement(
        velocities, f"{'px' if matching.to_um is None else 'um'}/{'s' if clock == 'time_s' else 'frame'}"
    )
