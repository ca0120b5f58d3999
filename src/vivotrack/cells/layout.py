"""Where a view's vessels lie and which way its cells flow, and so which tracker suits it."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from vivotrack.cells.automatic import Automatic
from vivotrack.cells.detect import network
from vivotrack.cells.linked.heading import AGREEING_RADIANS, heading_of_cells
from vivotrack.cells.linked.tracks import SURE_LOG_ODDS
from vivotrack.cells.residual import Residual
from vivotrack.core.affine import mapped
from vivotrack.core.arrays import Array
from vivotrack.core.errors import InputError
from vivotrack.core.field import FieldOfView, Vessel
from vivotrack.core.region import Region
from vivotrack.core.video import Video
from vivotrack.fields.borders import clear_of_border
from vivotrack.fields.pictures import is_textured
from vivotrack.fields.survey import Shot, Survey, spread
from vivotrack.vessels.dilation import wall_moves_px, wall_profiles
from vivotrack.vessels.drawn import outlined
from vivotrack.vessels.flicker import Flicker, read_flicker
from vivotrack.vessels.glow import glowing_lumens
from vivotrack.vessels.lumen import RADIUS_PX, Lumen
from vivotrack.vessels.paths import go_one_way, lumens_round
from vivotrack.vessels.still import clearest_band
from vivotrack.vessels.trails import trail_angle

_FLICKER_PAIRS, _FLICKER_PIXELS = (6, 16), 12e6  # fewer pairs of a large field, to bound memory
_PLASMA_PICTURES, _TRAIL_PICTURES = 8, 30
_WALL_PICTURES, _SHORTEST_DILATION_S = 60, 20.0
_CROWD = 10  # cells that agree on a heading, from which they often pass over each other


@dataclass(frozen=True)
class Layout:
    """The vessels and the flow, of which either may be missing.

    Attributes
    ----------
    lumens
        In the plane in which vessels are looked for.
    to_plane
        The 3x3 map from the tissue to that plane.
    is_in_lumen
        Whether the wanted cells are those in the lumens, and not those in a region or clicked outside.
    cells_roll
        Whether the wanted cells roll past each other at video rate.
    may_have_vessel
        Whether a band with cells in it shows, but too faintly to be taken for a lumen.
    channel
        That in which the lumens were found, if it is not the cells' own.
    """

    lumens: list[Lumen]
    to_plane: Array
    flow_angle: float | None = None
    is_in_lumen: bool = False
    cells_roll: bool = False
    may_have_vessel: bool = False
    channel: Video | None = None

    def lumens_at(self, radius_px: float) -> list[Lumen]:
        """In the plane in which a cell has this radius."""
        return [lumen.enlarged(radius_px / RADIUS_PX) for lumen in self.lumens]

    def depths(self, places: Array) -> Array:
        """`(lumens, N)`: how many cell radii inside each one's walls the places on the tissue lie."""
        in_plane = mapped(self.to_plane, places)
        return np.array([lumen.depth_px(in_plane) / RADIUS_PX for lumen in self.lumens])

    def contains(self, places: Array, slack_radii: float = 0) -> Array:
        """Which of the `(N, 2)` places on the tissue lie where cells are wanted."""
        return self.depths(places).max(axis=0) > -slack_radii if self.is_in_lumen else np.ones(len(places), bool)

    def with_paths(self, paths: list[Array], survey: Survey, keeps_to_lumen: bool) -> Self:
        """With the vessels that do not flicker, once the view has been gone through. Each path is `(N, 2)` places."""
        if not survey.samples:
            return self
        in_plane = [mapped(self.to_plane, path) for path in paths]
        still, within = survey.still(RADIUS_PX), _within(survey, None)
        if (lumens := lumens_round(in_plane, still, within)) or go_one_way(in_plane):
            return replace(self, lumens=lumens, is_in_lumen=keeps_to_lumen and bool(lumens))
        shots = list(survey.samples[0])
        channels = _other_channels(survey.pictures.video, shots[0][0].number)
        others = (_summed(survey, shots, channel) for channel in channels)
        band = clearest_band(still, others, within, np.reshape([path[0] for path in in_plane], (-1, 2)))
        if band is not None and band.is_clear:
            return replace(self, lumens=band.lumens, channel=None if band.channel is None else channels[band.channel])
        return replace(self, may_have_vessel=band is not None)

    def wall_profiles(self, survey: Survey) -> dict[int, Array]:
        """For some frames of a view that has been gone through, a `(lumens, 2, K)` profile across each wall."""
        clock, pictures = survey.clock, survey.pictures
        if not self.lumens or (clock.is_known and survey.stop - survey.start < clock.frames(_SHORTEST_DILATION_S)):
            return {}
        if clock.is_video_rate and self.channel is None:  # these are at hand, and a movie is slow to seek in
            planes = ((shot[0].number, survey.plane(shot, RADIUS_PX)) for shot, _ in survey.samples)
        else:
            poses = survey.shown_poses(len(survey.samples) if clock.is_video_rate else _WALL_PICTURES).items()
            planes = ((at, pictures.on_plane(pictures.read(at, self.channel), RADIUS_PX, pose)) for at, pose in poses)
        return {frame: np.array([wall_profiles(lumen, plane) for lumen in self.lumens]) for frame, plane in planes}

    def vessels(self, field: FieldOfView, paths: list[Array], profiles: dict[int, Array]) -> tuple[Vessel, ...]:
        """In tissue pixels, over the length that was analysed, running the way that their cells went, busiest first."""
        analysed = (
            self._analysed(lumen, field, {frame: each[number] for frame, each in profiles.items()})
            for number, lumen in enumerate(self.lumens)
        )
        found = [_downstream(vessel, paths) for vessel in analysed if vessel is not None]
        return tuple(vessel for _, vessel in sorted(found, key=lambda counted: -counted[0]))

    def _analysed(self, lumen: Lumen, field: FieldOfView, profiles: dict[int, Array]) -> Vessel | None:
        to_tissue, is_own = np.linalg.inv(self.to_plane), lumen.is_own()
        walls = mapped(to_tissue, lumen.walls())
        is_shown = field.contains(walls.mean(axis=0))
        if field.region is not None:
            is_shown &= field.region.contains(walls.mean(axis=0))
        if np.count_nonzero(is_shown & is_own) < 2:
            return None
        first, last = np.flatnonzero(is_shown & is_own)[[0, -1]]
        scale = float(np.sqrt(np.linalg.det(to_tissue)))
        moves_px = wall_moves_px(np.array([*profiles.values()])) if profiles else None
        dilation_px = [] if moves_px is None else np.column_stack([[*profiles], scale * moves_px]).round(2).tolist()
        is_closed = bool(is_shown[:first].any()), bool(is_shown[last + 1 :].any())
        stream_px = lumen.stream_px and lumen.stream_px * scale
        return Vessel(walls[:, first : last + 1], is_closed, stream_px, tuple(map(tuple, dilation_px)))


def _downstream(vessel: Vessel, paths: list[Array]) -> tuple[int, Vessel]:
    """How many of the paths enter a vessel, and the vessel turned the way that they go."""
    places = np.concatenate([np.empty((0, 2)), *paths])
    track = np.repeat(np.arange(len(paths)), [*map(len, paths)])
    is_inside = vessel.depth_px(places) > 0
    track, stations = track[is_inside], KDTree(vessel.centreline).query(places[is_inside])[1]
    if np.diff(stations)[np.diff(track) == 0].sum() < 0:
        vessel = vessel.reversed()
    return len(np.unique(track)), vessel


def lay_out(
    survey: Survey, region: Region | None, clicks: Array, method: str, vessels: Video | tuple[Region, ...] | None
) -> Layout:
    """From the opening's flicker, unless a channel or outlines show the vessels. The clicks are on the tissue."""
    to_plane, is_video_rate = survey.pictures.to_plane(RADIUS_PX), survey.clock.is_video_rate

    def look(part: Region | None) -> Flicker:
        if vessels is None:
            return _flicker(survey, _within(survey, part))
        if isinstance(vessels, tuple):
            return Flicker([outlined(mapped(to_plane, np.array(one.corners))) for one in vessels], None)
        plasma = _summed(survey, spread(survey.opening, _PLASMA_PICTURES), vessels)
        return Flicker(glowing_lumens(plasma, _within(survey, part)), None)

    lumens, angle = look(None)
    if region is not None:
        lumens = [one for one in lumens if region.contains(mapped(np.linalg.inv(to_plane), one.centreline)).any()]
        lumens, angle = (lumens, angle) if lumens else look(region)  # the user means another vessel, or none
    if lumens:
        angle = float(np.arctan2(*(lumens[0].centreline[-1] - lumens[0].centreline[0])[::-1]))
        layout = Layout(lumens, to_plane, angle, channel=None if isinstance(vessels, tuple) else vessels)
        if vessels is None and not survey.clock.is_known and not len(clicks) and _lie_elsewhere(layout, survey):
            return layout  # with no rate, this may be a time-lapse of tissue that happens to hold a vessel
        inside = layout.depths(clicks).max(axis=0) > -0.5
        is_video_rate &= survey.clock.is_known or layout.channel is None  # a dye is no sign that cells roll
        cells_roll = is_video_rate and bool(inside.any() or not len(clicks))
        return replace(layout, is_in_lumen=region is None and bool(inside.all()), cells_roll=cells_roll)
    is_video_rate &= survey.clock.is_known  # with no vessel, only the file can say so
    is_asked = method == Residual.name or (method == Automatic.name and is_video_rate)
    heading, votes = heading_of_cells(survey, region) if is_asked else (None, 0)
    # Streaks with no walls are a vessel that fills the field, unless the cells go another way.
    fills_field = angle is not None and (heading is None or abs(np.sin(heading - angle)) < np.sin(AGREEING_RADIANS))
    if fills_field or votes >= _CROWD:
        return Layout([], to_plane, angle if fills_field else heading, False, is_video_rate)
    # Over tissue, a faint cell shows only once the background is gone.
    if is_asked and is_textured(survey.opening[0][0].pixels):
        planes = (survey.plane(shot, RADIUS_PX) for shot in spread(survey.opening, _TRAIL_PICTURES))
        if (angle := trail_angle(planes, _within(survey, region))) is not None:
            return Layout([], to_plane, angle, False, is_video_rate)
    return Layout([], to_plane, heading)


def _lie_elsewhere(layout: Layout, survey: Survey) -> bool:
    """Whether most of the plain cells of the first picture lie outside the lumens."""
    found = network.detect(survey.plane(survey.opening[0], network.RADIUS_PX), SURE_LOG_ODDS)
    places = mapped(np.linalg.inv(survey.pictures.to_plane(network.RADIUS_PX)), found[:, :2])
    return bool(2 * np.count_nonzero(layout.depths(places).max(axis=0) < -1) > len(places))


def _within(survey: Survey, region: Region | None) -> Array:
    """Which pixels of the plane lie in the region, and clear of a black border."""
    within = np.zeros(survey.pictures.plane_size(RADIUS_PX)[::-1], bool)
    within[1:-1, 1:-1] = True
    if (lit := survey.pictures.lit) is not None:
        within &= clear_of_border(lit, survey.pictures.to_plane(RADIUS_PX), np.array(within.shape[::-1])) > 0
    if region is not None:
        to_tissue = np.linalg.inv(survey.pictures.to_plane(RADIUS_PX))
        within &= region.contains(mapped(to_tissue, np.moveaxis(np.indices(within.shape)[::-1], 0, -1)))
    return within


def _flicker(survey: Survey, within: Array) -> Flicker:
    pairs = int(np.clip(_FLICKER_PIXELS / within.size, *_FLICKER_PAIRS))
    starts = spread(list(range(len(survey.opening) - 1)), pairs)
    return (
        read_flicker(lambda i: survey.plane(survey.opening[i], RADIUS_PX), starts, within)
        if starts
        else Flicker([], None)
    )


def _other_channels(video: Video, frame: int) -> list[Video]:
    """The channels or colours of its file that differ from it in this frame."""
    channels: list[Video] = []
    with suppress(InputError):  # there are no more
        while len(channel := video.other_channel(len(channels))) == len(video):  # or its frames are called channels
            channels.append(channel)
    if len(channels) < 2:
        return []
    own = video.frame(frame, grey=True).pixels
    return [one for one in channels if not np.array_equal(one.frame(frame, grey=True).pixels, own)]


def _summed(survey: Survey, shots: list[Shot], channel: Video) -> Array:
    """The sum of those frames in another channel, on the tissue."""
    pictures = survey.pictures
    planes = (pictures.on_plane(pictures.read(picture.number, channel), RADIUS_PX, pose) for picture, pose in shots)
    return np.asarray(sum(planes), np.float32)
