from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vivotrack import InputError, Tracks
from vivotrack.core.field import FieldOfView
from vivotrack.editing import Draft, add_tracks, delete_track, join_tracks, move_point, splice_track, split_track

SHIFTED = np.tile([[1.0, 0, 5], [0, 1, 0]], (10, 1, 1))
FIELD = FieldOfView(100, 100, 10, np.arange(10) / 10, SHIFTED)
CORNERS = np.array([[2.0, 0], [0, 2], [-2, 0], [0, -2]])


def made(hidden_from=10, **spans):
    """Tracks named t0, t1... over the given frames, each in a lane of its own, with a diamond round every point."""
    rows = [(int(name[1:]), frame, 3.0 * frame, 10.0 * int(name[1:])) for name in spans for frame in spans[name]]
    table = pd.DataFrame(rows, columns=["track_id", "frame", "x", "y"])
    outlines = table.loc[table.index.repeat(4)].reset_index(drop=True)
    outlines[["x", "y"]] += np.tile(CORNERS, (len(table), 1))
    visible = (table.track_id > 0) | (table.frame < hidden_from)
    return Tracks(table.assign(visible=visible, confidence=0.5, radius_px=2.0), field=FIELD, outlines=outlines)


def frames_of(tracks, edited=False):
    table = tracks.table[tracks.table.edited] if edited else tracks.table
    return table.groupby("track_id").frame.agg(list).to_dict()


def assert_outlines_in_step(tracks):
    centres = tracks.table[["x", "y"]].to_numpy()
    assert np.allclose(tracks.outlines[["x", "y"]].to_numpy().reshape(-1, 4, 2), centres[:, None] + CORNERS)
    assert np.array_equal(tracks.outlines[["track_id", "frame"]][::4], tracks.table[["track_id", "frame"]])


def test_delete():
    tracks = delete_track(made(t0=range(3), t1=range(2)), 0)
    assert frames_of(tracks) == {1: [0, 1]}
    assert_outlines_in_step(tracks)
    assert len(delete_track(tracks, 1)) == 0


def test_split():
    tracks = split_track(made(t0=range(4), t4=range(1)), 0, 2)
    assert frames_of(tracks) == {0: [0, 1], 4: [0], 5: [2, 3]}
    assert frames_of(tracks, edited=True) == {5: [2, 3]}
    assert_outlines_in_step(tracks)


@pytest.mark.parametrize("ids", [(1, 2), (2, 1)])
def test_join_keeps_the_earlier_id_and_invents_no_rows(ids):
    tracks = join_tracks(made(t2=range(2), t1=range(4, 6)), *ids)
    assert frames_of(tracks) == {2: [0, 1, 4, 5]}
    assert frames_of(tracks, edited=True) == {2: [4, 5]}
    assert_outlines_in_step(tracks)


def test_join_prefers_a_sighting_to_a_guess():
    tracks = join_tracks(made(t0=range(5), t1=range(3, 6), hidden_from=2), 0, 1)
    assert tracks.table.y.tolist() == [0, 0, 0, 10, 10, 10]
    assert_outlines_in_step(tracks)


def test_a_moved_point_is_seen_and_takes_its_outline_along():
    tracks = move_point(made(t0=range(3), hidden_from=1), 0, 1, 40.5, 50)
    row = tracks.table.iloc[1]
    assert (row.x, row.y, row.x_tissue, row.visible, row.confidence, row.radius_px) == (40.5, 50, 45.5, True, 1, 2)
    assert frames_of(tracks, edited=True) == {0: [1]}
    assert_outlines_in_step(tracks)


def test_a_point_in_a_new_frame_extends_the_track():
    tracks = move_point(made(t0=range(2)), 0, 5, 20, 20)
    assert tracks.table.time_s.tolist() == [0, 0.1, 0.5]


def test_added_tracks_get_new_ids():
    tracks = add_tracks(made(t0=range(2), t3=range(1)), made(t0=range(5, 7), t1=range(1)))
    assert frames_of(tracks, edited=True) == {4: [5, 6], 5: [0]}
    assert_outlines_in_step(tracks)


def test_splice_replaces_the_rest_of_a_track():
    tracks = splice_track(made(t0=range(9), t1=range(9)), 0, 3, made(t7=range(1, 5)))
    assert tracks.table.query("track_id == 0").y.tolist() == [0, 0, 0, 70, 70]
    assert frames_of(tracks, edited=True) == {0: [3, 4]}
    assert_outlines_in_step(tracks)


@pytest.mark.parametrize(
    ("edit", "arguments", "message"),
    [
        (delete_track, (9,), "no track 9"),
        (split_track, (0, 0), "does not split"),
        (split_track, (0, 5), "does not split"),
        (split_track, (0, 2, 1), "already a track 1"),
        (join_tracks, (0, 0), "itself"),
        (join_tracks, (0, 1), "both seen from frame 3 to 4"),
        (move_point, (0, 1, 100, 5), "outside the frame"),
        (splice_track, (0, 4, made(t0=range(2))), "did not give one track"),
    ],
)
def test_an_edit_that_makes_no_sense_is_refused(edit, arguments, message):
    with pytest.raises(InputError, match=message):
        edit(made(t0=range(5), t1=range(3, 8)), *arguments)


@given(
    st.lists(st.tuples(st.sampled_from("dsjm"), st.integers(0, 4), st.integers(0, 4), st.integers(0, 9)), max_size=4)
)
def test_a_draft_gives_what_the_plain_functions_give_and_spares_its_forerunner(steps):
    start = tracks = made(t0=range(6), t1=range(6, 10), t2=range(10))
    first = draft = Draft.of(start)
    for kind, one, other, frame in steps:
        edit = {
            "d": partial(delete_track, track_id=one),
            "s": partial(split_track, track_id=one, frame=frame, new_id=draft.free_id),
            "j": partial(join_tracks, one_id=one, other_id=other),
            "m": partial(move_point, track_id=one, frame=min(frame, 5), x=7, y=8),
        }[kind]
        try:
            tracks = edit(tracks)
        except InputError:
            with pytest.raises(InputError):
                draft.after(edit, one, other)
        else:
            draft = draft.after(edit, one, other)
    put_together = draft.tracks()
    assert {"edited": [False] * len(tracks.table)} | put_together.table.to_dict("list") == (
        {"edited": [False] * len(tracks.table)} | tracks.table.to_dict("list")
    )
    assert put_together.outlines is tracks.outlines or put_together.outlines.equals(tracks.outlines)
    assert first.tracks().table.equals(made(t0=range(6), t1=range(6, 10), t2=range(10)).table)


def test_hidden_rows_lower_a_tracks_certainty():
    track = Draft.of(made(t0=range(4), hidden_from=2)).by_id[0]
    assert (track.certainty, track.weakest_row) == (0.25, 2)
