"""Train the small network that tells cells from clutter, and write its weights into the package.

Needs PyTorch, which vivotrack itself does not. Run `python training/train_cellness.py [STEPS]`.
"""

import sys

import drawings
import numpy as np
import torch
from torch import nn

from vivotrack.cells.residual.cellness import LAYERS, REACH_PX, STRIDE_PX, WEIGHTS_FILE
from vivotrack.cells.residual.whitening import RADIUS_PX
from vivotrack.core.arrays import Array

CHANNELS = (2, 16, 24, 24, 24, 24, 32)
BATCH = 16
CENTRE_PX, UNSURE_PX, OFFSET_PX = 1.7, 2.7, 3.6  # within these of a centre: a cell, either answer, an offset to learn
_GRID = np.arange(REACH_PX, drawings.SIDE_PX - REACH_PX, STRIDE_PX, dtype=np.float32)


def network() -> nn.Sequential:
    blocks: list[nn.Module] = []
    for inputs, outputs, (stride, dilation) in zip(CHANNELS, CHANNELS[1:], LAYERS, strict=False):
        blocks += [
            nn.Conv2d(inputs, outputs, 3, stride, dilation=dilation, bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(),
        ]
    return nn.Sequential(*blocks, nn.Conv2d(CHANNELS[-1], 4, 1))


def targets(cells: Array) -> Array:
    """For each output: the distance and offset to the nearest cell, and the log of that cell's relative radius."""
    x, y, radius = np.vstack([cells, [-1e3, -1e3, 1]]).astype(np.float32).T[:, :, None, None]
    dx, dy, size = np.broadcast_arrays(x - _GRID, y - _GRID[:, None], np.log(radius / RADIUS_PX))
    each = np.stack([np.hypot(dx, dy), dx, dy, size])
    return np.take_along_axis(each, each[:1].argmin(axis=1, keepdims=True), axis=1)[:, 0]


def loss(answer: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    distance = target[:, 0]
    is_centre, is_near = (distance < CENTRE_PX).float(), (distance < OFFSET_PX).float()
    counts = is_centre + (distance > UNSURE_PX)
    presence = nn.functional.binary_cross_entropy_with_logits(answer[:, 0], is_centre, counts, reduction="sum")
    misses = nn.functional.smooth_l1_loss(answer[:, 1:], target[:, 1:], reduction="none", beta=0.1)
    placement = ((misses[:, 0] + misses[:, 1] + 2 * misses[:, 2]) * is_near).sum()
    return (presence + 0.4 * placement) / len(answer)


def folded(net: nn.Sequential) -> dict[str, Array]:
    """Weights as `(3, 3, inputs, outputs)`, with each batch norm folded into its convolution."""
    net.eval()
    layers = [nn.utils.fuse_conv_bn_eval(net[3 * i], net[3 * i + 1]) for i in range(len(LAYERS))] + [net[-1]]
    weights = {f"weights_{i}": layer.weight.detach().permute(2, 3, 1, 0).numpy() for i, layer in enumerate(layers)}
    return weights | {f"bias_{i}": layer.bias.detach().numpy() for i, layer in enumerate(layers)}


def train(steps: int) -> nn.Sequential:
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    sprites = [drawings.sprite(rng) for _ in range(12_000)]
    backdrops = [drawings.backdrop(rng) for _ in range(4000)]
    net = network().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(net.parameters(), weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, total_steps=steps, pct_start=0.1)
    running = 0.0
    for step in range(steps):
        pictures, cells = zip(*(drawings.picture(rng, sprites, backdrops) for _ in range(BATCH)), strict=True)
        batch = torch.from_numpy(np.stack(pictures)).to(memory_format=torch.channels_last)
        error = loss(net(batch), torch.from_numpy(np.stack([targets(found) for found in cells])))
        optimiser.zero_grad()
        error.backward()
        optimiser.step()
        schedule.step()
        running += error.item()
        if step % 500 == 499:
            print(f"step {step + 1}: loss {running / 500:.2f}", flush=True)
            running = 0.0
    return net


if __name__ == "__main__":
    np.savez_compressed(WEIGHTS_FILE, **folded(train(int(sys.argv[1]) if sys.argv[1:] else 18_000)))
