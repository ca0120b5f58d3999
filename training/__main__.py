"""Train the detector and write it into the package: `python -m training --help`."""

import argparse
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from training.clutter import backdrop
from training.drawings import drawing
from training.muon import Muon
from training.network import Detector, Network, normalised
from training.shapes import SIDE_PX
from training.targets import loss, targets
from vivotrack.cells.detect.network import MODEL_FILE, PATCH_PX, STRIDE_PX
from vivotrack.core.atomic import written_whole

STEPS = 30_000
_PICTURES, _PATCHES, _FRESH = 10, 20, 2  # in each step; so each drawing is seen whole five times
_KEPT_DRAWINGS, _KEPT_BACKDROPS, _FIRST_DRAWINGS = 6000, 1500, 400
_MUON_RATE, _ADAM_RATE, _WARM_UP_STEPS = 0.008, 0.003, 100
_REPORT_EVERY = 500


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


def train(steps: int, checkpoint: Path | None) -> Network:
    torch.manual_seed(0)
    network = Network()
    kernels = [weights for weights in network.parameters() if weights.ndim == 4][1:-1]
    others = [weights for weights in network.parameters() if not any(weights is kernel for kernel in kernels)]
    optimisers = [Muon(kernels, _MUON_RATE), torch.optim.Adam(others, _ADAM_RATE)]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min((step + 1) / _WARM_UP_STEPS, 1 - step / steps))
        for optimiser in optimisers
    ]
    parts, start, running = (network, *optimisers, *schedules), time.monotonic(), 0.0
    if checkpoint and checkpoint.exists():
        for part, state in zip(parts, torch.load(checkpoint), strict=True):
            part.load_state_dict(state)
    done = schedules[0].last_epoch
    for step, groups in zip(range(done + 1, steps + 1), batches(np.random.default_rng(done)), strict=False):
        network.zero_grad()
        for (pictures, wanted), weight in zip(groups, (1, 0.35), strict=True):
            channels = normalised(pictures).contiguous(memory_format=torch.channels_last)
            error = weight * loss(network(channels), wanted)
            error.backward()
            running += error.item()
        for stepper in (*optimisers, *schedules):
            stepper.step()
        if step % _REPORT_EVERY == 0:
            print(f"step {step}: loss {running / _REPORT_EVERY:.2f} after {time.monotonic() - start:.0f} s", flush=True)
            running = 0.0
            if checkpoint:
                with written_whole(checkpoint) as draft:
                    torch.save([part.state_dict() for part in parts], draft)
    return network


def export(network: Network, path: Path) -> None:
    sizes = {0: "count", 2: "height", 3: "width"}
    torch.onnx.export(
        Detector(network).eval(),
        (torch.zeros(1, 1, SIDE_PX, SIDE_PX),),
        path,
        input_names=["pictures"],
        output_names=["answers"],
        dynamic_axes={"pictures": sizes, "answers": {0: "count", 2: "rows", 3: "columns"}},
        opset_version=17,
        dynamo=False,  # the newer exporter writes the paths of this machine's files into the model
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--output", type=Path, default=MODEL_FILE)
    parser.add_argument("--checkpoint", type=Path, help="keep the state in this file, and go on from it if it exists")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    torch.set_flush_denormal(True)  # a dead channel's momentum decays into numbers that are very slow to work with
    torch.set_num_threads(1)  # the weights then do not depend on the number of cores
    export(train(arguments.steps, arguments.checkpoint), arguments.output)
