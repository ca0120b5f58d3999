"""Find vessels as the bands that glow: with a dye in the plasma, or with the stain's own background."""

import cv2
import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.vessels.bands import bands, bodies_of, confine, disc
from vivotrack.vessels.lumen import RADIUS_PX, Lumen
from vivotrack.vessels.walls import snapped_to_walls


def glowing_lumens(still: Array, within: Array, rolled: Array | None = None) -> list[Lumen]:
    """In a mean picture at the scale at which a cell's radius is `RADIUS_PX`, looking only where `within` is true.

    Given the `(N, 2)` places at which cells have rolled, there are none unless those keep to the glow.
    """
    if min(within.shape) < 6 * RADIUS_PX or not within.any():
        return []
    cell = disc(1.5 * RADIUS_PX)
    glow = cv2.morphologyEx(cv2.GaussianBlur(still, (3, 3), 0), cv2.MORPH_OPEN, cell)  # without the bright cells
    glow += np.ptp(glow) - glow.min() + 1e-20  # the camera's offset means nothing
    tissue, lumen, bodies = bodies_of(glow, within)
    if lumen <= tissue or (rolled is not None and not confine(bodies, rolled)):
        return []
    return [snapped_to_walls(one, still)[0] for one in bands(glow, (tissue, lumen), bodies, within)]
