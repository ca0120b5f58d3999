"""What is open in the viewer, with its history. It needs no Qt."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from vivotrack import analysis
from vivotrack.core.errors import InputError
from vivotrack.core.field import FieldOfView
from vivotrack.editing import Draft
from vivotrack.formats.tracks.folder import holds_results
from vivotrack.napari.appearance import Appearance
from vivotrack.napari.state import State
from vivotrack.video.clip import open_first_choice


class Session:
    """One video or result, the states that it has been through, and what the user is pointing at.

    Attributes
    ----------
    path
        What was opened.
    sketch
        The `(x, y)` corners of a region or a line that is still being drawn.
    appearance
        What the latest measures add to the picture.
    """

    def __init__(self, path: Path, state: State) -> None:
        self.path, self.state = path, state
        self.selected: int | None = None
        self.sketch: list[tuple[float, float]] = []
        self.appearance = Appearance()
        self._undoable: list[State] = []
        self._redoable: list[State] = []
        self._saved = state
        self._saved_in = (path if path.is_dir() else path.parent) if holds_results(path) else None
        self._fallback_field = state.draft.blank.field or _field_around(state.draft)

    @classmethod
    def open(cls, path: str | Path, video: Path | None = None, options: Mapping[str, Any] | None = None) -> Self:
        """Open a video or a results folder. With `video`, the path may hold tracks in any format."""
        path = Path(path).expanduser().absolute()
        if video is None and not holds_results(path):
            return cls(path, State.untracked(open_first_choice(path, options or {})))
        return cls(path, State.reopened(analysis.reopen(path, video=video, video_options=options)))

    def __deepcopy__(self, memo: object) -> None:
        """A layer that the user duplicates, with its metadata, belongs to no session."""

    @property
    def field(self) -> FieldOfView:
        return self.state.draft.blank.field or self._fallback_field

    @property
    def is_unsaved(self) -> bool:
        state = self.state
        return state.has_result and (state.draft is not self._saved.draft or state.run != self._saved.run)

    @property
    def folder(self) -> Path | None:
        """Where these tracks were last saved. A fresh tracking has no folder, so it replaces nothing unasked."""
        return self._saved_in if self.state.uncorrected.by_id is self._saved.uncorrected.by_id else None

    @property
    def can_undo(self) -> bool:
        return bool(self._undoable)

    @property
    def can_redo(self) -> bool:
        return bool(self._redoable)

    def check_place(self, track_id: int | None, frame: int | None) -> None:
        """Refuse a track or a frame that is not there."""
        if track_id is not None and track_id not in self.state.draft.by_id:
            raise InputError(f"{self.path.name} has no track {track_id}: give one that its report or tracks.csv names")
        if frame is not None and not 0 <= frame < (count := self.field.frame_count):
            raise InputError(f"{self.path.name} has no frame {frame}: give a frame from 0 to {count - 1}")

    def change(self, state: State) -> None:
        self._undoable.append(self.state)
        self._redoable.clear()
        self._enter(state)

    def undo(self) -> None:
        self._redoable.append(self.state)
        self._enter(self._undoable.pop())

    def redo(self) -> None:
        self._undoable.append(self.state)
        self._enter(self._redoable.pop())

    def mark_saved(self, state: State, folder: Path) -> None:
        self._saved, self._saved_in = state, folder

    def _enter(self, state: State) -> None:
        self.state = state
        if self.selected not in state.draft.by_id:
            self.selected = None


def _field_around(draft: Draft) -> FieldOfView:
    """A field just large enough for tracks that came with none."""
    ends = [(track.x.max(), track.y.max(), track.last) for track in draft.by_id.values()]
    return FieldOfView(*(np.max([*ends, (0, 0, 0)], axis=0).astype(int) + 1).tolist())
