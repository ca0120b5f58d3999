"""Blood flow in a venule, by the customary formulas. Lengths are in micrometres and times in seconds."""

import math

UM3_PER_UL = 1e9
UM2_PER_MM2 = 1e6


def wall_shear_rate(mean_velocity: float, diameter: float, factor: float) -> float:
    """k 8 Vm / D, per second."""
    return factor * 8 * mean_velocity / diameter


def critical_velocity(mean_velocity: float, diameter: float, cell_diameter: float) -> float:
    """Vm e (2 - e), with e the cell's diameter over the vessel's: the least velocity of a cell that flows freely."""
    share = min(cell_diameter / diameter, 1)
    return mean_velocity * share * (2 - share)


def total_flux_per_min(mean_velocity: float, diameter: float, count_per_ul: float) -> float:
    """The leukocytes that the blood carries through the vessel: count x Vm pi D^2 / 4."""
    return 60 * count_per_ul / UM3_PER_UL * mean_velocity * math.pi * diameter**2 / 4


def wall_area_mm2(diameter: float, length: float) -> float:
    """pi D L."""
    return math.pi * diameter * length / UM2_PER_MM2
