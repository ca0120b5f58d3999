"""The two ways to say which cells are wanted: examples, and another program's label images."""

import json

import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile
from drawn_cells import SHAPE, errors_px, lanes, light, recorded

import vivotrack
from vivotrack.analysis import Run, analyse, read_run
from vivotrack.batch import read_sheet
from vivotrack.cells.automatic import Automatic
from vivotrack.formats.examples import read_cell_type
from vivotrack.synthetic import Venule

BRIGHT, DARK = lanes(8)[:, ::2], lanes(8)[:, 1::2]


def two_kinds(seed=0):
    return recorded(light(BRIGHT) + light(DARK, grey=-60), seed)


def found(frames, video_options=None, **settings):
    video = vivotrack.open_video(frames, 0.5, 30, **video_options or {})
    return vivotrack.track_cells(video, method=Automatic(**settings))


def follows_just(tracks, paths):
    return len(tracks) == paths.shape[1] and errors_px(tracks.table, paths).max() < 1


@pytest.mark.parametrize("wanted", [BRIGHT, DARK], ids=["bright", "dark"])
def test_examples_give_all_cells_like_them_and_no_others(wanted):
    assert follows_just(found(two_kinds(), examples=[(x, y, 3) for x, y in wanted[3]]), wanted)


def test_what_was_learnt_serves_a_video_of_another_exposure_and_scale():
    cell_type = found(two_kinds(), examples=DARK[0]).provenance.cell_type
    other = np.stack([cv2.resize(frame, None, fx=2, fy=2) for frame in two_kinds(seed=1).astype(np.uint16) * 9])
    tracks = vivotrack.track_cells(vivotrack.open_video(other, 0.25, 30), method=Automatic(examples=cell_type))
    assert follows_just(tracks, 2 * DARK + 0.5)


def test_examples_choose_among_the_cells_in_a_vessel():
    scene = Venule(seed=2, frames=40, size=(360, 200), pixel_size_um=0.5, rolling=10, adherent=0, dark_share=0.5)
    truth = scene.truth().query("whole")
    tracks = found(
        np.stack(list(scene.frames())), examples=truth.query("not dark and frame in (0, 20, 39)")[["x", "y", "frame"]]
    )
    pairs = tracks.table.merge(truth, on="frame").query("(x_x - x_y) ** 2 + (y_x - y_y) ** 2 < 9")
    assert tracks.provenance.method == "residual"
    assert pairs.dark.mean() < 0.1 < 0.8 < len(pairs) / (~truth.dark).sum()


@pytest.mark.parametrize(
    ("examples", "message"),
    [
        ([(200, 10), (200, 60), (5, 130)], "only 0 of 3 examples lie on a cell"),
        ([(35, 13, 99)], "example is in frame 99"),
        ([(900, 13)], "example at 900,13 lies outside"),
        ([], "there are no examples"),
    ],
)
def test_examples_that_do_not_fit_the_video_are_refused(examples, message):
    with pytest.raises(vivotrack.InputError, match=message):
        found(two_kinds(), examples=examples)


def test_examples_are_saved_with_the_run_and_serve_a_study(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", two_kinds())
    pd.DataFrame(DARK[0], columns=["X", "Y"]).to_csv(tmp_path / "marks.csv", sep=";")
    run = Run.plan("cells", tmp_path / "a.tif", {"fps": 30}, settings={"examples": tmp_path / "marks.csv"})
    first = analyse(run, tmp_path / "first")
    (tmp_path / "sheet.csv").write_text("file,group,animal\na.tif,WT,m1\n")
    with pytest.raises(vivotrack.InputError, match="belong to one video"):
        read_sheet(tmp_path / "sheet.csv", settings={"examples": tmp_path / "marks.csv"})
    (tmp_path / "marks.csv").unlink()

    assert read_run(tmp_path / "first") == run
    assert json.loads((tmp_path / "first/run.json").read_text())["provenance"]["method"] == "linked"
    report = (tmp_path / "first/report.html").read_text(encoding="utf-8")
    assert "method linked, chosen from the video" in report
    assert "learnt from 4 examples" in report
    (row,) = read_sheet(tmp_path / "sheet.csv", settings={"examples": tmp_path / "first"}).rows
    assert row.run.tracker().examples == read_cell_type(tmp_path / "first/cell-type.json")
    assert row.run.tracker().examples == vivotrack.read_tracks(first.folder).provenance.cell_type


def label_images(labels, background=0, dtype=np.uint16):
    """Of the dark cells. `labels` gives theirs in each frame."""
    images = np.full((len(DARK), *SHAPE), background, np.int32)
    for frame, (image, places) in enumerate(zip(images, DARK.round().astype(int), strict=True)):
        for label, place in zip(labels(frame), places.tolist(), strict=True):
            cv2.circle(image, place, 6, int(label), cv2.FILLED)
    return images.astype(dtype)


@pytest.mark.parametrize(
    "images",
    [
        label_images(lambda frame: np.roll([1, 2, 3, 4], frame)),
        label_images(lambda frame: 70_000 + 4 * frame + np.arange(4), dtype=np.int32),
        label_images(lambda frame: [255] * 4, dtype=np.uint8),
        label_images(lambda frame: [1] * 4, background=2, dtype=np.uint8),
    ],
    ids=["numbered anew in each frame", "32 bits", "binary", "classes from 1"],
)
def test_masks_are_linked_whatever_their_numbers(images, tmp_path):
    tifffile.imwrite(tmp_path / "masks.tif", images)
    tracks = found(two_kinds(), masks=tmp_path / "masks.tif")
    assert follows_just(tracks, DARK)
    assert tracks.table.radius_px.to_numpy() == pytest.approx(6, rel=0.1)


def test_a_folder_of_masks_follows_the_stretch_of_the_video_that_is_read(tmp_path):
    for frame, image in enumerate(label_images(lambda frame: [1, 2, 3, 4])):
        cv2.imwrite(str(tmp_path / f"t{frame}_cp_masks.png"), image)
    assert follows_just(found(two_kinds(), {"frames": (4, 10)}, masks=tmp_path), DARK[4:10])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda images: images[:9], "holds 9 masks, but array has 12 frames"),
        (lambda images: images[:, ::2, ::2], "are 110x70 px"),
        (lambda images: (images / 7).astype(np.float32), "colours or probabilities"),
    ],
)
def test_masks_that_do_not_fit_the_video_are_refused(spoil, message, tmp_path):
    tifffile.imwrite(tmp_path / "masks.tif", spoil(label_images(lambda frame: [1, 2, 3, 4])))
    with pytest.raises(vivotrack.InputError, match=message):
        found(two_kinds(), masks=tmp_path / "masks.tif")
