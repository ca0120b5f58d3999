"""Turn each picture into a view of every strip."""

from collections import deque
from itertools import zip_longest

import numpy as np

from vivotrack.cells.residual.strip import Strip, View
from vivotrack.cells.residual.whitening import RADIUS_PX
from vivotrack.fields.borders import clear_of_border
from vivotrack.fields.light import Light
from vivotrack.fields.survey import Shot, Survey


class Views:
    """Evenly lit, and without marks or border. Old views' memory is used again, since a large one's is slow to get."""

    def __init__(self, survey: Survey, strips: list[Strip]) -> None:
        first, pictures = survey.opening[0][0].pixels, survey.pictures
        self._survey, self._strips, self._light = survey, strips, Light(first)
        self._to_tissue, self._border = np.linalg.inv(pictures.to_plane(RADIUS_PX)), None
        if pictures.lit is not None:
            self._border = clear_of_border(pictures.lit, pictures.to_picture, np.array(first.shape[::-1]), 1) == 0
        self._used: deque[list[View]] = deque()

    def of(self, shot: Shot) -> list[View]:
        picture, pose = shot
        pixels = self._light.evened(self._survey.marks.painted_over(picture.pixels))
        if self._border is not None:  # or a cell that leaves would stick to its edge
            pixels[self._border] = np.nan
        to_pixels = self._survey.pictures.to_picture @ pose @ self._to_tissue
        spares = self._used.popleft() if len(self._used) > 1 else []
        return [strip.view(pixels, to_pixels, spare) for strip, spare in zip_longest(self._strips, spares)]

    def stepped_to(self, views: list[View]) -> None:
        """The trackers hold on to these, and are done with all earlier ones."""
        self._used.append(views)
