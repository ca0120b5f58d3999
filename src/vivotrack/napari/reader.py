"""Drag and drop, and File > Open."""

from collections.abc import Callable

import napari

from vivotrack.core.errors import InputError, UnsupportedFileError
from vivotrack.napari.canvas import remove_layers
from vivotrack.napari.layers import LayerData, layers_of
from vivotrack.napari.session import Session


def get_reader(path: str | list[str]) -> Callable[[str], list[LayerData]] | None:
    """Several files as one stack are left to other readers, as is a kind of file that vivotrack does not read."""
    if isinstance(path, list):
        return None
    try:
        session = Session.open(path)
    except UnsupportedFileError:
        return None
    except InputError:
        return read  # which tells the user
    return lambda _: _shown(session)


def read(path: str) -> list[LayerData]:
    """The layers of a video or a results folder. It also opens the panel, which keeps them in step with the frame."""
    return _shown(Session.open(path))


def _shown(session: Session) -> list[LayerData]:
    layers = layers_of(session)
    if (viewer := napari.current_viewer()) is not None:
        remove_layers(viewer)  # the workbench puts them back if they hold unsaved changes
        viewer.window.add_plugin_dock_widget("vivotrack")
    return layers
