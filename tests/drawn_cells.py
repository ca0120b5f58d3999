"""Plain bright cells on a bare floor, for tests of finding them."""

import numpy as np

SHAPE = (140, 220)


def lanes(count, frames=12, step_px=2.0):
    """`(T, N, 2)` places of cells that roll to the right."""
    starts = np.column_stack([35 + 47 * np.arange(count) % 110, SHAPE[0] * (np.arange(count) + 0.8) / (count + 0.6)])
    return starts + np.arange(frames)[:, None, None] * np.array([step_px, 0])


def light(paths, radii_px=(6, 6), grey=100):
    y, x = np.indices(SHAPE, np.float32)
    frames = np.zeros((len(paths), *SHAPE), np.float32)
    for frame, places in zip(frames, paths, strict=True):
        for centre_x, centre_y in places:
            frame += (
                grey / 2 * (1 + np.tanh(5 - 5 * np.hypot((x - centre_x) / radii_px[0], (y - centre_y) / radii_px[1])))
            )
    return frames


def recorded(frames, seed=0):
    return np.clip(110 + frames + np.random.default_rng(seed).normal(0, 2, frames.shape), 0, 255).astype(np.uint8)


def errors_px(table, paths):
    """From each true place to the nearest visible row of its frame."""
    seen = [table.loc[table.visible & (table.frame == frame), ["x", "y"]].to_numpy() for frame in range(len(paths))]
    gaps = [np.linalg.norm(true[:, None] - found, axis=-1) for true, found in zip(paths, seen, strict=True)]
    return np.array([gap.min(axis=1, initial=np.inf) for gap in gaps])
