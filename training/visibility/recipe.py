"""Fit the model of visibility.

What the tracker is told depends on what it decided before, so it runs with each model in turn, and the next is fitted
to all that the runs so far have shown.
"""

import json
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from training.visibility.scenes import SIZE, Clip, clip
from vivotrack.core.arrays import Array
from vivotrack.tissue.anchored.nodes import CUE_COUNT
from vivotrack.tissue.anchored.preprocessing import Preprocessor, WorkingImage
from vivotrack.tissue.anchored.stepping import Stepper
from vivotrack.tissue.anchored.visibility import MODEL_FILE as MODEL_FILE
from vivotrack.tissue.anchored.visibility import PLACED_PX, PRECISE_PX, Model

STEPS = 3000  # of each fit
_CLIPS, _ROUNDS, _KEPT_ROUNDS = 40, 3, 2
_UNITS, _BATCH, _RATE, _WEIGHT_DECAY = 24, 1024, 0.01, 0.05
_COVERED_COST = 6  # in the first answer: a covered point that is called seen goes on to learn what covers it
_UNMASKED_EVERY = 3  # of the clips, so that the model copes with an instrument that the network misses
_CORRELATION_CUES, _SHARE_CUE, _RING_RESIDUAL_CUE = [1, 2], 7, 10


def _first_model() -> Model:
    """Visible if it looks as it did and so do its neighbours."""
    hidden, answers = np.zeros((1, CUE_COUNT + 1), np.float32), np.float32([[5, -3], [0, 0]])
    hidden[0, _CORRELATION_CUES], hidden[0, _SHARE_CUE], hidden[0, _RING_RESIDUAL_CUE] = 1, 1, -2
    return hidden, answers


def _images(scene: Clip, finds_instruments: bool) -> list[WorkingImage]:
    preprocessor = Preprocessor(*SIZE, finds_instruments=finds_instruments)
    return [preprocessor.prepare(frame) for frame in scene.frames]


def _examples(images: list[WorkingImage], scene: Clip, model: Model) -> Array:
    """Rows of cues, each followed by the two answers wanted, and whether the point was covered."""
    stepper, rows = Stepper(model), []
    for frame, image in enumerate(images):
        stepper.advance(image)
        if frame == 0:
            stepper.add(image, scene.places[0], on_tissue=True)
            continue
        points = stepper.points
        error_px = np.linalg.norm(points["pose"][:, :2] - scene.places[frame], axis=1)
        labels = [scene.visible[frame] & (error_px < limit) for limit in (PLACED_PX, PRECISE_PX)]
        labels.append(~scene.visible[frame])
        rows.append(np.column_stack([points["cues"], *labels])[np.isfinite(points["cues"]).all(axis=1)])
    return np.concatenate(rows)


def _fitted(examples: Array, steps: int) -> Model:
    rows = torch.from_numpy(examples)
    layers = nn.Linear(CUE_COUNT, _UNITS), nn.Linear(_UNITS, 2)
    network = nn.Sequential(layers[0], nn.ReLU(), layers[1])
    optimiser = torch.optim.AdamW(network.parameters(), _RATE, weight_decay=_WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, steps)
    for _ in range(steps):
        cues, labels = rows[torch.randint(len(rows), (_BATCH,))].split(CUE_COUNT, 1)
        costs = torch.stack([1 + (_COVERED_COST - 1) * labels[:, 2], torch.ones(_BATCH)], 1)
        optimiser.zero_grad()
        functional.binary_cross_entropy_with_logits(network(cues), labels[:, :2], costs).backward()
        optimiser.step()
        schedule.step()
    hidden, answers = (torch.column_stack([layer.weight, layer.bias]).detach().numpy() for layer in layers)
    return hidden, answers


def make(steps: int, output: Path, checkpoint: Path | None) -> None:
    scenes = [clip(seed) for seed in range(_CLIPS)]
    images = [_images(scene, seed % _UNMASKED_EVERY > 0) for seed, scene in enumerate(scenes)]
    model, examples = _first_model(), []
    for _ in range(_ROUNDS):
        examples.append(np.concatenate([_examples(*pair, model) for pair in zip(images, scenes, strict=True)]))
        print(f"{len(examples[-1]):,} examples, {examples[-1][:, CUE_COUNT].mean():.1%} visible", flush=True)
        model = _fitted(np.concatenate(examples[-_KEPT_ROUNDS:]), steps)
    layers = {
        name: layer.astype(float).round(5).tolist() for name, layer in zip(("hidden", "answers"), model, strict=True)
    }
    output.write_text(json.dumps(layers).replace("], ", "],\n") + "\n")
