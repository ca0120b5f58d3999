"""The training loop and the export that the networks share."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from training.muon import Muon
from vivotrack.core.atomic import written_whole

_MUON_RATE, _ADAM_RATE, _WARM_UP_STEPS = 0.008, 0.003, 100
_REPORT_EVERY = 500


def train(
    network: nn.Module, losses: Callable[[np.random.Generator], Iterator[Tensor]], steps: int, checkpoint: Path | None
) -> None:
    """Step the network down each of the losses in turn."""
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
    for step, loss in zip(range(done + 1, steps + 1), losses(np.random.default_rng(done)), strict=False):
        network.zero_grad()
        loss.backward()
        running += loss.item()
        for stepper in (*optimisers, *schedules):
            stepper.step()
        if step % _REPORT_EVERY == 0:
            print(f"step {step}: loss {running / _REPORT_EVERY:.3f} after {time.monotonic() - start:.0f} s", flush=True)
            running = 0.0
            if checkpoint:
                with written_whole(checkpoint) as draft:
                    torch.save([part.state_dict() for part in parts], draft)


def export(network: nn.Module, example: Tensor, path: Path) -> None:
    """Write a network that takes `pictures` of any number and size, and gives `answers`."""
    torch.onnx.export(
        network.eval(),
        (example,),
        path,
        input_names=["pictures"],
        output_names=["answers"],
        dynamic_axes={
            "pictures": {0: "count", 2: "height", 3: "width"},
            "answers": {0: "count", 2: "rows", 3: "columns"},
        },
        opset_version=17,
        dynamo=False,  # the newer exporter writes the paths of this machine's files into the model
    )
