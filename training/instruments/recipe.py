"""Train the network that finds instruments."""

from collections import deque
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from training.instruments.anatomy import anatomy
from training.instruments.drawings import SHAPE, drawing
from training.instruments.network import Network
from training.instruments.tools import tool
from training.loop import export, train
from vivotrack.core.arrays import Array
from vivotrack.tissue.instruments import MODEL_FILE as MODEL_FILE

STEPS = 16_000
_SIZE = (128, 96)
_MISS_COST = torch.tensor(2.0)  # over that of a false alarm, which the tracker can overrule
_BATCH, _FRESH = 16, 3  # drawings in each step
_KEPT_DRAWINGS, _KEPT_PARTS, _FIRST_DRAWINGS = 12_000, 600, 300
_NEW_VIEW_SHARE, _NEW_TOOL_SHARE = 0.25, 0.15  # of drawings; the rest put earlier ones together anew


def _examples(rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
    views, tools = deque([anatomy(rng, SHAPE)], _KEPT_PARTS), deque([tool(rng)], _KEPT_PARTS)
    while True:
        if rng.random() < _NEW_VIEW_SHARE:
            views.append(anatomy(rng, SHAPE))
        if rng.random() < _NEW_TOOL_SHARE:
            tools.append(tool(rng))
        picture, covered = drawing(rng, views[rng.integers(len(views))], list(tools))
        small = cv2.resize(picture, _SIZE, interpolation=cv2.INTER_AREA)
        yield small, cv2.resize(covered, (_SIZE[0] // 2, _SIZE[1] // 2), interpolation=cv2.INTER_AREA)


def _batches(rng: np.random.Generator) -> Iterator[tuple[Tensor, Tensor]]:
    examples, kept = _examples(rng), deque(maxlen=_KEPT_DRAWINGS)
    while True:
        kept.extend(next(examples) for _ in range(_FRESH if kept else _FIRST_DRAWINGS))
        pictures, covered = map(np.stack, zip(*(kept[i] for i in rng.integers(len(kept), size=_BATCH)), strict=True))
        batch = torch.from_numpy(pictures).permute(0, 3, 1, 2).float(), torch.from_numpy(covered)[:, None]
        axes = [axis for axis in (2, 3) if rng.random() < 0.5]
        yield batch[0].flip(axes), batch[1].flip(axes).clip(0, 1)


def make(steps: int, output: Path, checkpoint: Path | None) -> None:
    network = Network().to(memory_format=torch.channels_last)

    def losses(rng: np.random.Generator) -> Iterator[Tensor]:
        for pictures, covered in _batches(rng):
            yield functional.binary_cross_entropy_with_logits(network(pictures), covered, pos_weight=_MISS_COST)

    train(network, losses, steps, checkpoint)
    export(network, torch.zeros(1, 3, *_SIZE[::-1]), output)
