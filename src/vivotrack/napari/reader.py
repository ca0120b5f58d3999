"""Drag and drop, and File > Open."""

from collections.abc import Callable

import napari

from vivotrack.napari.canvas import remove_layers
from vivotrack.napari.layers import LayerData, layers_of
from vivotrack.napari.session import Session


def get_reader(path: str | list[str]) -> Callable[[str], list[LayerData]] | None:
    """Take one path at a time: several files as one stack are for other readers."""
    return None if isinstance(path, list) else read


def read(path: str) -> list[LayerData]:
    """The layers of a video or a results folder. It also opens the panel, which keeps them in step with the frame."""
    layers = layers_of(Session.open(path))
    if (viewer := napari.current_viewer()) is not None:
        remove_layers(viewer)  # the workbench puts them back if they hold unsaved changes
        viewer.window.add_plugin_dock_widget("vivotrack")
    return layers
