"""A napari window with the panel in it."""

import napari

from vivotrack.napari.session import Session


def open_window(session: Session | None = None, track_id: int | None = None, frame: int | None = None) -> napari.Viewer:
    """Show a new viewer, at a track and a frame if any are given. Call `napari.run()` to hand over to the user."""
    viewer = napari.Viewer(title="vivotrack")
    _, panel = viewer.window.add_plugin_dock_widget("vivotrack")
    panel.bench.show(session)
    if session is not None:
        panel.bench.go_to(track_id, frame)
    return viewer
