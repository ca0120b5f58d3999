"""From tracks in pixels to what a lab reports: `cells.measure_cells` and `tissue.measure_tissue`."""
