"""A napari window with the panel in it."""

import napari

from vivotrack.napari.session import Session


def open_window(session: Session | None = None) -> napari.Viewer:
    """Show a new viewer. Call `napari.run()` to hand over to the user."""
    viewer = napari.Viewer(title="vivotrack")
    _, panel = viewer.window.add_plugin_dock_widget("vivotrack")
    panel.bench.show(session)
    return viewer
