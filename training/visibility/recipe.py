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
from vivotrack.tissue.anchored.network import Network
from vivotrack.tissue.anchored.nodes import CUE_COUNT
from vivotrack.tissue.anchored.sight import MODEL_FILE as MODEL_FILE
from vivotrack.tissue.anchored.sight import PLACED_PX, PRECISE_PX, Model
from vivotrack.tissue.anchored.views import Lens, View

STEPS = 3000  # of each fit
_CLIPS, _ROUNDS, _KEPT_ROUNDS = 40, 3, 2
_UNITS, _BATCH, _RATE, _WEIGHT_DECAY = 24, 1024, 0.01, 0.05
_COVERED_COST = 6  # in the first answer: a covered point that is called seen goes on to learn what covers it
_UNMASKED_EVERY = 3  # of the clips, so that the model copes with an instrument that the network misses
_LIKENESS_CUES, _SHARE_CUE, _INTRUSION_CUE = [1, 2], 7, 10


def _first_model() -> Model:
    """In sight if it looks as it did and so do its neighbours."""
    hidden, answers = np.zeros((1, CUE_COUNT + 1), np.float32), np.float32([[5, -3], [0, 0]])
    hidden[0, _LIKENESS_CUES], hidden[0, _SHARE_CUE], hidden[0, _INTRUSION_CUE] = 1, 1, -2
    return hidden, answers


def _views(scene: Clip, finds_instruments: bool) -> list[View]:
    lens = Lens(*SIZE, finds_instruments=finds_instruments)
    return [lens.view(frame) for frame in scene.frames]


def _examples(views: list[View], scene: Clip, model: Model) -> Array:
    """Rows of cues, each followed by the two answers wanted, and whether the point was covered."""
    network, rows = Network(model), []
    for frame, view in enumerate(views):
        network.advance(view)
        if frame == 0:
            network.add(view, scene.places[0], on_tissue=True)
            continue
        points = network.points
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
    views = [_views(scene, seed % _UNMASKED_EVERY > 0) for seed, scene in enumerate(scenes)]
    model, examples = _first_model(), []
    for _ in range(_ROUNDS):
        examples.append(np.concatenate([_examples(*pair, model) for pair in zip(views, scenes, strict=True)]))
        print(f"{len(examples[-1]):,} examples, {examples[-1][:, CUE_COUNT].mean():.1%} in sight", flush=True)
        model = _fitted(np.concatenate(examples[-_KEPT_ROUNDS:]), steps)
    layers = {
        name: layer.astype(float).round(5).tolist() for name, layer in zip(("hidden", "answers"), model, strict=True)
    }
    output.write_text(json.dumps(layers).replace("], ", "],\n") + "\n")
