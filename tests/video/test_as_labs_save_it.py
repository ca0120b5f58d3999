"""However a lab has saved a clip, the default trackers find the same tracks and velocities in it."""

from fractions import Fraction
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
import pytest
import tifffile
from movies import claim_frame_count, write_movie, write_palette_avi

import vivotrack
from vivotrack.measures.cells import measure_cells
from vivotrack.synthetic import Organ, Venule

COUNT, FPS, PIXEL_SIZE_UM, WIDTH, HEIGHT = 40, 30, 0.4, 240, 160
EVERY = np.arange(COUNT)
BLANK = -1


class Saved(NamedTuple):
    """A file, which frame of the clean clip each of its frames shows, and how to open it."""

    path: object
    shows: np.ndarray = EVERY
    pixel_width: float = 1
    fps: float | None = None


@cache
def scene(job):
    """Grey pictures at twice the clip's rate, so that there are fields to interlace, and seeds that stay in view."""
    common = {"seed": 3, "frames": 2 * COUNT, "fps": 2 * FPS, "size": (WIDTH, HEIGHT)}
    if job == "cells":
        spec = Venule(pixel_size_um=PIXEL_SIZE_UM, rolling=5, adherent=0, dark_share=0, breathing_um=0.5, **common)
    else:
        spec = Organ(points=12, **common)
    fields, truth = np.stack(list(spec.frames())), spec.truth()
    inside = truth.x.between(20, WIDTH - 20) & truth.y.between(30, HEIGHT - 30)
    seeds = truth[(inside.groupby(truth.track_id).transform("sum") == 2 * COUNT) & (truth.frame == 0)]
    assert len(seeds) >= 3
    return np.ascontiguousarray(fields if fields.ndim == 3 else fields[..., 1]), seeds[["track_id", "x", "y"]]


def tracked(job, video, pixel_width=1, first_frame=0):
    seeds = scene(job)[1]
    seeds = seeds.assign(x=(seeds.x + 0.5) / pixel_width - 0.5, frame=first_frame)
    return (vivotrack.track_cells if job == "cells" else vivotrack.track_tissue)(video, seeds)


@cache
def clean(job):
    return tracked(job, vivotrack.open_video(scene(job)[0][::2], PIXEL_SIZE_UM, FPS))


def stack(folder, frames, axes="TYX"):
    tifffile.imwrite(folder / "a.tif", frames, imagej=True, metadata={"axes": axes, "finterval": 1 / FPS})
    return Saved(folder / "a.tif")


def hot_pixel(folder, fields):
    frames = fields[::2] * np.uint16(16)
    frames[:, HEIGHT // 2, WIDTH // 2] = 65535
    return stack(folder, frames)


def numbered_files(folder, fields):
    for number, frame in enumerate(fields[::2]):
        tifffile.imwrite(folder / f"Vénule f{number}.TIF", frame)
    return Saved(folder, fps=FPS)


def rate_that_halves(folder, fields):
    shows = np.r_[0:20, 21:COUNT:2]
    return Saved(write_movie(folder / "a.mkv", fields[2 * shows], ticks=shows), shows)


def showing(shows):
    def save(folder, fields):
        frames = np.where((shows == BLANK)[:, None, None], 0, fields[2 * shows])
        return Saved(write_movie(folder / "a.avi", frames), shows)

    return save


def wide_pixels(folder, fields):
    frames = [cv2.resize(frame, (WIDTH * 3 // 4, HEIGHT), interpolation=cv2.INTER_AREA) for frame in fields[::2]]
    path = write_movie(folder / "a.mp4", frames, "libx264", "yuv420p", options={"qp": "0"}, aspect=Fraction(4, 3))
    return Saved(path, pixel_width=4 / 3)


def interlaced(folder, fields):
    woven = fields[::2].copy()
    woven[:, 1::2] = fields[1::2, 1::2]
    return Saved(write_movie(folder / "a.mkv", woven, pixel_format="yuv420p", interlaced=True))


def timer_and_scale_bar(folder, fields):
    frames = fields[::2].copy()
    for number, frame in enumerate(frames):
        cv2.putText(frame, f"00:{number / FPS:06.3f}", (4, 16), cv2.FONT_HERSHEY_SIMPLEX, 0.5, 255)
        frame[-10:-6, -60:-10] = 255
    return stack(folder, frames)


WAYS = {
    "12 bits in 16": lambda folder, fields: stack(folder, fields[::2] * np.uint16(16)),
    "floats": lambda folder, fields: stack(folder, fields[::2] / np.float32(255)),
    "palette": lambda folder, fields: Saved(write_palette_avi(folder / "a.avi", fields[::2], np.c_[:256] * [0, 0, 1])),
    "hot pixel": hot_pixel,
    "Z slices": lambda folder, fields: stack(folder, fields[::2], "ZYX"),
    "numbered files": numbered_files,
    "rate that halves": rate_that_halves,
    "every fifth frame repeated": showing(EVERY - (EVERY % 5 == 3)),
    "every frame twice": showing(EVERY // 2 * 2),
    "wrong count": lambda folder, fields: Saved(claim_frame_count(write_movie(folder / "a.avi", fields[::2]), 25)),
    "wide pixels": wide_pixels,
    "rotation": lambda folder, fields: Saved(write_movie(folder / "a.mov", fields[::2], "png", rotation=90)),
    "interlaced": interlaced,
    "odd size": lambda folder, fields: Saved(write_movie(folder / "a.mkv", fields[::2, :-1, :-1])),
    "timer and scale bar": timer_and_scale_bar,
    "blank start": showing(np.r_[[BLANK] * 4, EVERY]),
    "blank middle": showing(np.where(EVERY // 3 == 6, BLANK, EVERY)),
    "blank end": showing(np.r_[EVERY, [BLANK] * 4]),
}


def velocities_um_s(rows):
    return (
        np.array([np.polyfit(one.time_s, one[["x", "y"]], 1)[0] for _, one in rows.groupby("track_id")]) * PIXEL_SIZE_UM
    )


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("job", ["cells", "tissue"])
def test_the_tracks_and_velocities_are_those_of_the_clean_clip(tmp_path, job, way):
    saved = WAYS[way](tmp_path, scene(job)[0])
    video = vivotrack.open_video(saved.path, PIXEL_SIZE_UM, saved.fps)
    tracks = tracked(job, video, saved.pixel_width, first_frame=np.argmax(saved.shows != BLANK))
    found = tracks.table[tracks.table.visible]
    found = found.assign(frame=saved.shows[found.frame], x=(found.x + 0.5) * saved.pixel_width - 0.5)
    assert (found.frame != BLANK).all()

    expected = clean(job).table.query("visible and frame in @saved.shows")
    places = found.groupby(["track_id", "frame"], as_index=False)[["x", "y"]].mean()  # a path is smoothed over repeats
    both = expected.merge(places, "left", on=["track_id", "frame"], suffixes=("", "_found"))
    assert (np.hypot(both.x - both.x_found, both.y - both.y_found) < 1).mean() > 0.9
    np.testing.assert_allclose(velocities_um_s(found), velocities_um_s(expected), rtol=0.05, atol=0.3)
    if job == "cells":
        rolling = [measure_cells(one).summary()["rolling_velocity_um_s"] for one in (tracks, clean(job))]
        assert rolling[0] == pytest.approx(rolling[1], rel=0.05)
