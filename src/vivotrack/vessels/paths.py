"""Find vessels that do not flicker, from where cells roll: a glow or two walls round their paths, or those alone."""

import cv2
import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.vessels.bands import bands, bodies_of, confine, disc
from vivotrack.vessels.glow import glowing_lumens
from vivotrack.vessels.lumen import RADIUS_PX, Lumen
from vivotrack.vessels.walls import snapped_to_walls

_ROLLED_PX = 6 * RADIUS_PX  # a cell that gets no further shows no vessel
_LEAST_ROLLERS, _MOST = 2, 0.8  # the second is a share: of a path in its lumen, and of the paths in some lumen
_MOST_SWERVE = 0.3  # of a roller's way across its vessel, over that along it
_LANES_APART_PX = 8 * RADIUS_PX  # lanes that are closer belong to one vessel
_WALL_REACH_PX, _CLEAR_WALL = 5 * RADIUS_PX, 2.0
_LEGS, _ONE_WAY = 4, 0.9  # into which a path is cut; and the length of their sum, over the sum of their lengths
_MOST_CHANCE = 1e-3  # that cells which could roll anywhere keep to so narrow a band


def lumens_round(paths: list[Array], still: Array, within: Array) -> list[Lumen]:
    """From each cell's `(N, 2)` places, and a picture without the cells that move. Empty if cells roll anywhere."""
    if len(rolled := _rolled(paths)) < _LEAST_ROLLERS:
        return []
    glowing = glowing_lumens(still, within, np.concatenate(rolled))
    return _followed(glowing, rolled) or _followed(_round_lanes(rolled, still, within), rolled)


def go_one_way(paths: list[Array]) -> bool:
    """Whether cells are carried along side by side, as over the floor of a flow chamber."""
    if len(rolled := _rolled(paths)) < _LEAST_ROLLERS:
        return False
    legs = np.concatenate(
        [np.diff(path[np.linspace(0, len(path) - 1, _LEGS + 1).astype(int)], axis=0) for path in rolled]
    )
    return bool(np.hypot(*legs.sum(axis=0)) > _ONE_WAY * np.hypot(*legs.T).sum())


def _rolled(paths: list[Array]) -> list[Array]:
    return [path for path in paths if np.hypot(*(path[-1] - path[0])) > _ROLLED_PX]


def _followed(lumens: list[Lumen], paths: list[Array]) -> list[Lumen]:
    """The lumens that cells roll along, if that is where nearly all of them roll."""
    if not lumens:
        return []
    follows = np.array([[_follows(path, lumen) for path in paths] for lumen in lumens])
    is_held = [(np.max([lumen.depth_px(path) for lumen in lumens], axis=0) > 0).mean() > _MOST for path in paths]
    if (follows & is_held).any(axis=0).mean() < _MOST:
        return []
    return [lumen for lumen, count in zip(lumens, follows.sum(axis=1), strict=True) if count >= _LEAST_ROLLERS]


def _follows(path: Array, lumen: Lumen) -> bool:
    """Whether a cell went far along the lumen, and little across it."""
    inside = path[lumen.depth_px(path) > 0]
    if len(inside) < 2 or (way_px := np.hypot(*(inside[-1] - inside[0]))) < _ROLLED_PX:
        return False
    return bool(np.ptp(lumen.coordinates(inside)[0].imag) < _MOST_SWERVE * way_px)


def _round_lanes(paths: list[Array], still: Array, within: Array) -> list[Lumen]:
    """The bands that the paths fill: out to their walls if those are clear, and else only if they are no accident."""
    margin = int(_LANES_APART_PX)  # so that the field's edge closes no gap
    lanes = np.zeros(np.add(within.shape, 2 * margin), np.uint8)
    cv2.polylines(lanes, [(path + margin).round().astype(np.int32) for path in paths], False, (1,), 2 * int(RADIUS_PX))
    closed = cv2.morphologyEx(lanes, cv2.MORPH_CLOSE, disc(_LANES_APART_PX / 2))
    level_map = closed[margin:-margin, margin:-margin].astype(np.float32)
    tissue, lumen, bodies = bodies_of(level_map, within)
    if lumen <= tissue or not confine(bodies, np.concatenate(paths)):
        return []
    is_narrow = len(paths) * level_map[within].mean() ** (len(paths) - 1) < _MOST_CHANCE
    is_inner = cv2.erode(within.view(np.uint8), disc(RADIUS_PX))  # the rim of a field stop is no wall
    found, still = [], np.where(is_inner, still, np.float32(np.nan))
    for band in bands(level_map, (0, 1), bodies, within):
        walled, clarity = snapped_to_walls(band, still, _WALL_REACH_PX)
        found += [walled] if clarity > _CLEAR_WALL else [band] * bool(is_narrow)
    return found
