"""Sizes past which input is refused at once. Each lies well outside real use."""

MIN_TRACKED_SIDE_PX = 8
MAX_FRAME_SIDE_PX = 16_384
MAX_FIELD_CELL_DIAMETERS = 1_000  # the side of a square of the same area; memory grows with that area
MAX_PLANES = 5_000_000  # in one file, over time, Z and channels
MAX_SEEDS = 20_000
MAX_TABLE_BYTES = 2 * 1024**3
MAX_WHOLE_NUMBER = 2**53  # for ids and frames; a float holds none larger exactly
