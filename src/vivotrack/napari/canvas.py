"""A session's layers in a viewer."""

from typing import Any

import numpy as np
from napari import Viewer
from napari.layers import Image, Layer, Points, Vectors

from vivotrack.core.arrays import Array
from vivotrack.core.errors import InputError
from vivotrack.napari import layers
from vivotrack.napari.drawing import tracks_in
from vivotrack.napari.session import Session
from vivotrack.napari.state import Seed

PICKING_REACH = 2.0  # in marker widths
THUMBNAIL_LINES = 16
FILLED_SHARE = 0.95  # of the canvas, by the whole frame


def session_of(layer: Layer) -> Session | None:
    return layer.metadata.get(layers.OWNER)


def remove_layers(viewer: Viewer, but: Session | None = None) -> None:
    """Remove the plugin's layers, and leave the user's own."""
    for layer in list(viewer.layers):
        if session_of(layer) not in (None, but):
            viewer.layers.remove(layer)


class Canvas:
    """Draws one session. It takes over the layers that the reader has made for it, or else makes them."""

    def __init__(self, viewer: Viewer, session: Session) -> None:
        self.viewer, self.session = viewer, session
        own = [layer for layer in viewer.layers if session_of(layer) is session]
        own = own or [Layer.create(*data) for data in layers.layers_of(session)]
        self.image, self.lines, self.markers = (
            next(layer for layer in own if isinstance(layer, kind)) for kind in (Image, Vectors, Points)
        )
        # napari draws this many lines into the layer's thumbnail at each change, one by one, in Python.
        self.lines._max_vectors_thumbnail = THUMBNAIL_LINES
        self._placement = layers.placement(session, 2)
        self._drawn: tuple[object, ...] = ()
        self.restore()
        viewer.layers.selection.active = self.image
        viewer.canvas.overlays.scale_bar.visible = True
        self.frame = 0
        self.draw()
        self.fit()

    @property
    def layers(self) -> tuple[Layer, ...]:
        return self.image, self.lines, self.markers

    @property
    def is_whole(self) -> bool:
        return all(layer in self.viewer.layers for layer in self.layers)

    @property
    def frame(self) -> int:
        return int(np.clip(round(self.viewer.dims.point[-3]), 0, self.session.field.frame_count - 1))

    @frame.setter
    def frame(self, number: int) -> None:
        self.viewer.dims.set_point(self.viewer.dims.ndim - 3, number)

    def restore(self) -> None:
        """Put back any of the layers that the viewer lacks."""
        if self.is_whole:
            return
        for layer in self.layers:
            if layer not in self.viewer.layers:
                self.viewer.add_layer(layer)
        self.viewer.layers.selection.active = self.image
        self.draw()

    def draw(self) -> None:
        """Bring the overlays up to date, if what they show has changed."""
        if not self.is_whole:
            return
        self._rescale()
        session = self.session
        if (
            subject := (session.state, session.appearance, self.frame, session.selected, *session.sketch)
        ) == self._drawn:
            return
        self._drawn = subject
        _fill(self.lines, *layers.lines(self.session, self.frame))
        _fill(self.markers, *layers.markers(self.session, self.frame))
        self.markers.editable = False  # points are moved with the panel, where undo knows of it

    def fit(self) -> None:
        """Show the whole frame. napari's own fit would take in marks that have strayed far outside it too."""
        camera, field = self.viewer.scene.camera, self.session.field
        sides = np.multiply((field.height, field.width), self._placement["scale"])
        camera.center = tuple(self.markers.data_to_world(((field.height - 1) / 2, (field.width - 1) / 2)))
        camera.zoom = FILLED_SHARE * float(np.min(np.maximum(self.viewer.canvas.size, 1) / sides))
        self._fitted = camera.center, camera.zoom

    def keep_fitted(self) -> None:
        """Follow the canvas's size, which changes as the panel opens, until the user pans or zooms."""
        camera = self.viewer.scene.camera
        if np.allclose([*camera.center, camera.zoom], [*self._fitted[0], self._fitted[1]]):
            self.fit()

    def go_to(self, track_id: int | None, frame: int | None = None) -> None:
        """Select a track and show it in a frame: by default, where it is least certain."""
        if track_id is None:
            self.frame = frame or 0
            return
        track = self.session.state.draft.by_id[track_id]
        self.session.selected, self.frame = track_id, int(track.frames[track.weakest_row]) if frame is None else frame
        if (row := track.row_at(self.frame)) is not None:
            self.bring_into_view(track.x[row], track.y[row])

    def pixel_at(self, world: tuple[float, ...]) -> tuple[float, float]:
        y, x = self.image.world_to_data(world)[-2:]
        return float(x), float(y)

    def seed_at(self, x: float, y: float) -> Seed:
        if not self.session.field.contains(np.array([x, y])):
            raise InputError("that click lies outside the frame: click on the picture")
        return x, y, self.frame

    @property
    def marker_px(self) -> float:
        return layers.marker_px(self.session)

    def track_at(self, x: float, y: float) -> int | None:
        present = tracks_in(self.session.state.draft, self.frame)
        near = [(np.hypot(track.x[row] - x, track.y[row] - y), one) for one, track, row in present]
        return min(near)[1] if near and min(near)[0] < PICKING_REACH * self.marker_px else None

    def bring_into_view(self, x: float, y: float) -> None:
        """Pan to a pixel, if the user has zoomed in on another part of the frame."""
        camera, field = self.viewer.scene.camera, self.session.field
        place = np.array(self.markers.data_to_world(np.clip((y, x), 0, (field.height - 1, field.width - 1))))
        if (abs(place - camera.center[-2:]) * camera.zoom > np.divide(self.viewer.canvas.size, 2)).any():
            camera.center = tuple(place)

    def _rescale(self) -> None:
        if (wanted := layers.placement(self.session, 2)) != self._placement:
            self._placement, frame = wanted, self.frame
            remove_layers(self.viewer)  # napari complains of layers whose units differ, even for a moment
            for layer in self.layers:
                _set(layer, layers.placement(self.session, layer.ndim))
            self.restore()
            self.frame = frame
            self.fit()


def _fill(layer: Layer, data: Array, looks: dict[str, Any]) -> None:
    if len(data) or len(layer.data):
        layer.data = data
        _set(layer, looks)


def _set(layer: Layer, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        setattr(layer, name, value)
