"""The corrections, which act on the selected track."""

from collections.abc import Callable
from functools import partial

from vivotrack import editing
from vivotrack.core.errors import InputError
from vivotrack.core.tracks import Tracks
from vivotrack.napari.workbench import Workbench


class Corrections:
    """Those that are tools take a click's `x, y`, and call `put_down` once their work is done."""

    def __init__(self, bench: Workbench, put_down: Callable[[], None]) -> None:
        self.bench, self.put_down = bench, put_down

    def delete(self) -> None:
        track_id = self._selected()
        self._correct(partial(editing.delete_track, track_id=track_id), f"Deleted track {track_id}.", track_id)

    def split(self) -> None:
        track_id, frame, new_id = self._selected(), self.bench.canvas.frame, self.bench.session.state.draft.free_id
        edit = partial(editing.split_track, track_id=track_id, frame=frame, new_id=new_id)
        self._correct(edit, f"From frame {frame} on, track {track_id} is now track {new_id}.", track_id, select=new_id)

    def track_again(self) -> None:
        track_id, frame = self._selected(), self.bench.canvas.frame
        work = partial(self.bench.session.state.tracked_again, track_id, frame)
        self.put_down()
        self.bench.change_slowly(work, f"Followed track {track_id} again from frame {frame}.")

    def join(self, x: float, y: float) -> None:
        if (other_id := self.bench.canvas.track_at(x, y)) is not None:
            self.join_with(other_id)

    def join_with(self, other_id: int) -> None:
        ids, by_id = (self._selected(), other_id), self.bench.session.state.draft.by_id
        kept_id = min(ids, key=lambda one: by_id[one].first)
        self.put_down()
        edit = partial(editing.join_tracks, one_id=ids[0], other_id=other_id)
        self._correct(edit, "Joined tracks {} and {}.".format(*ids), *ids, select=kept_id)

    def move(self, x: float, y: float) -> None:
        track_id, frame = self._selected(), self.bench.canvas.frame
        edit = partial(editing.move_point, track_id=track_id, frame=frame, x=x, y=y)
        self._correct(edit, f"Moved track {track_id} in frame {frame}. Track again follows it on from here.", track_id)

    def add(self, x: float, y: float) -> None:
        state, seed = self.bench.session.state, self.bench.canvas.seed_at(x, y)
        self.put_down()
        self.bench.change_slowly(partial(state.with_missed, seed), f"Added track {state.draft.free_id}.")

    def _selected(self) -> int:
        if self.bench.session.selected is None:
            raise InputError("no track is selected: click one on the picture or in the table")
        return self.bench.session.selected

    def _correct(
        self, edit: Callable[[Tracks], Tracks], message: str, *track_ids: int, select: int | None = None
    ) -> None:
        session = self.bench.session
        state = session.state.corrected(edit, *track_ids)
        if select is not None:
            session.selected = select
        self.bench.change(state, message)
