"""Train the cell detector."""

from collections import deque
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from training.cells.clutter import backdrop
from training.cells.drawings import drawing
from training.cells.network import Detector, Network, normalised
from training.cells.shapes import SIDE_PX
from training.cells.targets import loss, targets
from training.loop import export, train
from vivotrack.cells.detect.network import MODEL_FILE as MODEL_FILE
from vivotrack.cells.detect.network import PATCH_PX, STRIDE_PX

STEPS = 30_000
_PICTURES, _PATCHES, _FRESH = 10, 20, 2  # in each step; so each drawing is seen whole five times
_KEPT_DRAWINGS, _KEPT_BACKDROPS, _FIRST_DRAWINGS = 6000, 1500, 400
_PATCH_WEIGHT = 0.35


def batches(rng: np.random.Generator) -> Iterator[list[tuple[Tensor, Tensor]]]:
    """Whole pictures with their targets, and the small patches on which a tracked cell is judged."""
    backdrops = deque((backdrop(rng) for _ in range(_FIRST_DRAWINGS)), _KEPT_BACKDROPS)
    kept: deque[tuple[Tensor, Tensor]] = deque(maxlen=_KEPT_DRAWINGS)
    while True:
        if rng.random() < 0.2:
            backdrops.append(backdrop(rng))
        for _ in range(_FRESH if kept else _FIRST_DRAWINGS):
            pixels, cells = drawing(rng, backdrops)
            kept.append((torch.from_numpy(pixels)[None], torch.from_numpy(targets(cells))))
        chosen = [_mirrored(rng, *kept[i]) for i in rng.integers(len(kept), size=_PICTURES + _PATCHES)]
        groups = chosen[:_PICTURES], [_patch(rng, *sample) for sample in chosen[_PICTURES:]]
        yield [tuple(map(torch.stack, zip(*group, strict=True))) for group in groups]


def _mirrored(rng: np.random.Generator, pixels: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    for axis, offset_plane in ((2, 3), (1, 4)):
        if rng.random() < 0.5:
            pixels, wanted = pixels.flip(axis), wanted.flip(axis)
            wanted[offset_plane] *= -1
    if rng.random() < 0.3:
        pixels, wanted = pixels.mT, wanted[[0, 1, 2, 4, 3, 5, 6]].mT
    return pixels, wanted


def _patch(rng: np.random.Generator, pixels: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    """Round a cell, or round the strongest of a few random places, as a tracker would ask."""
    side, centres = PATCH_PX // STRIDE_PX, np.argwhere(wanted[0].numpy())
    if len(centres) and rng.random() < 0.5:
        middle = centres[rng.integers(len(centres))] + rng.integers(-1, 2, 2)
    else:
        places = rng.integers(SIDE_PX, size=(40, 2))
        values = pixels[0].numpy()[tuple(places.T)]
        middle = places[np.abs(values - values.mean()).argmax()] // STRIDE_PX
    top, left = np.clip(middle - side // 2, 0, SIDE_PX // STRIDE_PX - side).tolist()
    pixels = pixels[:, STRIDE_PX * top :, STRIDE_PX * left :][:, :PATCH_PX, :PATCH_PX]
    return pixels, wanted[:, top : top + side, left : left + side]


def make(steps: int, output: Path, checkpoint: Path | None) -> None:
    network = Network()

    def error(pictures: Tensor, wanted: Tensor) -> Tensor:
        return loss(network(normalised(pictures).contiguous(memory_format=torch.channels_last)), wanted)

    def losses(rng: np.random.Generator) -> Iterator[Tensor]:
        return (error(*whole) + _PATCH_WEIGHT * error(*patches) for whole, patches in batches(rng))

    train(network, losses, steps, checkpoint)
    export(Detector(network), torch.zeros(1, 1, SIDE_PX, SIDE_PX), output)
