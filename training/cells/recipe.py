"""Train the cell detector, on the drawings' labels and on what a larger network makes of them."""

from collections import deque
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from training.cells.clutter import backdrop
from training.cells.drawings import drawing
from training.cells.network import Detector, Network, normalised
from training.cells.shapes import SIDE_PX
from training.cells.targets import loss, targets, taught
from training.loop import export, train
from vivotrack.cells.detect.network import MODEL_FILE as MODEL_FILE
from vivotrack.cells.detect.network import PATCH_PX, STRIDE_PX, TEACHER_FILE
from vivotrack.core import networks
from vivotrack.core.arrays import Array

STEPS = 44_000
_PICTURES, _PATCHES = 10, 20  # in each step
_KEPT_DRAWINGS, _KEPT_BACKDROPS, _FIRST_DRAWINGS = 6000, 1500, 400
_PATCH_WEIGHT = 0.35


def batches(rng: np.random.Generator, teacher: Path | None) -> Iterator[list[tuple[Tensor, Tensor]]]:
    """Whole pictures with their targets, and the small patches on which a tracked cell is judged."""
    backdrops = deque((backdrop(rng) for _ in range(_FIRST_DRAWINGS)), _KEPT_BACKDROPS)
    kept: deque[tuple[Tensor, Tensor]] = deque(maxlen=_KEPT_DRAWINGS)
    fresh = 2 if teacher is None else 1  # drawings in each step; a small network is slow to learn them by heart
    while True:
        if rng.random() < 0.2:
            backdrops.append(backdrop(rng))
        for _ in range(fresh if kept else _FIRST_DRAWINGS):
            pixels, cells = drawing(rng, backdrops)
            wanted = targets(cells) if teacher is None else taught(targets(cells), _answers_of(teacher, pixels))
            kept.append((torch.from_numpy(pixels)[None], torch.from_numpy(wanted)))
        chosen = [_mirrored(rng, *kept[i]) for i in rng.integers(len(kept), size=_PICTURES + _PATCHES)]
        groups = chosen[:_PICTURES], [_patch(rng, *sample) for sample in chosen[_PICTURES:]]
        yield [tuple(map(torch.stack, zip(*group, strict=True))) for group in groups]


def _answers_of(teacher: Path, pixels: Array) -> Array:
    """The mean of those for the picture as it is and turned half round, which is better than either."""
    upright, turned = networks.answers(teacher, np.array([pixels, pixels[::-1, ::-1]], np.float32)[:, None])
    turned[1:3] *= -1
    return (upright + turned[:, ::-1, ::-1]) / 2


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
    side, centres = PATCH_PX // STRIDE_PX, np.argwhere(wanted[0].numpy() > 0.5)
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
    fit(Network(), TEACHER_FILE, steps, output, checkpoint)


def fit(network: nn.Module, teacher: Path | None, steps: int, output: Path, checkpoint: Path | None) -> None:
    def error(pictures: Tensor, wanted: Tensor) -> Tensor:
        return loss(network(normalised(pictures).contiguous(memory_format=torch.channels_last)), wanted)

    def losses(rng: np.random.Generator) -> Iterator[Tensor]:
        return (error(*whole) + _PATCH_WEIGHT * error(*patches) for whole, patches in batches(rng, teacher))

    train(network, losses, steps, checkpoint)
    export(Detector(network), torch.zeros(1, 1, SIDE_PX, SIDE_PX), output)
