"""The tissue's surface in space, and its motion."""

from typing import Any

import numpy as np
from mpl_toolkits.mplot3d.art3d import Poly3DCollection

from vivotrack.measures.strain import Strain
from vivotrack.report.plotting import Plot, drawing


def surface_plot(strain: Strain) -> Plot:
    moves_mm = np.linalg.norm(strain.paths - strain.paths[:, :1], axis=-1)
    column = int(np.nansum(moves_mm, axis=0).argmax())
    seen = strain.triangles[np.isfinite(strain.longer[:, column])]
    # Depth runs up the page's third axis with the camera above, so that the surface lies as on a table.
    at_first, now = (strain.paths[:, at][seen] for at in (0, column))
    caption = (
        f"The surface in frame {strain.frames[column]}, when it had moved most, coloured by the distance from where it "
        f"lay in frame {strain.frames[0]} (grey lines). The camera is above; all axes have one scale."
    )
    with drawing("surface", "Surface", caption) as (plot, flat):
        figure = flat.figure
        flat.remove()
        axes: Any = figure.add_axes((0, 0.04, 0.76, 1), projection="3d", elev=28, azim=-65, computed_zorder=False)
        axes.add_collection3d(Poly3DCollection(at_first, facecolor="none", edgecolor="#b4bcc4", linewidth=0.3))
        surface = Poly3DCollection(now, array=moves_mm[seen, column].mean(axis=1), edgecolor="white", linewidth=0.2)
        axes.add_collection3d(surface)
        corners = np.concatenate([at_first, now]).reshape(-1, 3)
        low, high = corners.min(axis=0), corners.max(axis=0)
        sides = np.maximum(high - low, 0.25 * (high - low).max())
        x, y, z = np.transpose([low + high - sides, low + high + sides]) / 2
        axes.set(xlim=x, ylim=y[::-1], zlim=z[::-1], xlabel="x (mm)", ylabel="y (mm)", zlabel="Depth (mm)")
        axes.set_box_aspect(sides, zoom=0.82)
        axes.locator_params(nbins=3)
        bar = figure.colorbar(surface, figure.add_axes((0.86, 0.15, 0.025, 0.7)), label="Displacement (mm)")
        bar.outline.set_visible(False)
    return plot
