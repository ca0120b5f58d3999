"""The detector: from a plain picture to a cell's log-odds, offset, size and blur at every second pixel."""

import torch
from torch import Tensor, nn
from torch.nn import functional

ANSWERS = 5
FIRST_LOG_ODDS = -4  # before any training; few places are a cell's centre
_BLOCK_PX = 4  # local statistics are taken on blocks of this side
_FINE, _MIDDLE, _COARSE, _HEAD = 16, 32, 48, 64  # channels at strides of 2, 4 and 8, and before the answers
_QUARTERS = 4


def normalised(pictures: Tensor) -> Tensor:
    """Two channels that do not depend on gain or offset.

    The first is scaled by the contrast round each place, so that dim cells and bright ones look alike. The second is
    fine detail over the local noise, compressed, and shows a dim cell beside a bright one.
    """
    mean = functional.avg_pool2d(pictures, _BLOCK_PX)
    level = _smoothed(mean, 5)
    detail = pictures - _enlarged(0.5 * (mean + _box(mean, 3)))
    fine_power = functional.avg_pool2d(detail * detail, _BLOCK_PX)
    power = _smoothed(fine_power + (mean - level) ** 2, 5)
    floor = 1e-4 * power.mean((2, 3), keepdim=True) + 1e-20
    per_noise = torch.exp(-0.5 * _smoothed(torch.log(fine_power + 1e-3 * power + floor), 7))
    local = (pictures - _enlarged(level)) * _enlarged(torch.rsqrt(power + floor))
    detail = detail * _enlarged(per_noise)
    return torch.cat([local, detail * torch.rsqrt(1 + detail.abs())], 1)


def _box(blocks: Tensor, side: int) -> Tensor:
    return functional.avg_pool2d(blocks, side, 1, side // 2, count_include_pad=False)


def _smoothed(blocks: Tensor, side: int) -> Tensor:
    return _box(_box(blocks, side), side)


def _enlarged(blocks: Tensor) -> Tensor:
    return functional.interpolate(blocks, scale_factor=_BLOCK_PX, mode="bilinear")


class Network(nn.Module):
    """A small U-Net on normalised pictures whose sides are multiples of 8.

    Nearly all its work is done at a stride of 4, where each place gives the answers for its four quarters.
    """

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Conv2d(2, _FINE, 4, 2, 1)
        self.to_middle, self.to_coarse = nn.Conv2d(_FINE, _MIDDLE, 4, 2, 1), nn.Conv2d(_MIDDLE, _COARSE, 2, 2)
        self.middle = nn.ModuleList(nn.Conv2d(_MIDDLE, _MIDDLE, 3, 1, 1) for _ in range(2))
        self.coarse = nn.ModuleList(nn.Conv2d(_COARSE, _COARSE, 3, 1, 1) for _ in range(2))
        self.from_coarse, self.head = nn.Conv2d(_COARSE, _MIDDLE, 1), nn.Conv2d(_MIDDLE, _HEAD, 1)
        self.last = nn.Conv2d(_HEAD, _QUARTERS * ANSWERS, 1)
        with torch.no_grad():
            self.last.bias[:_QUARTERS] = FIRST_LOG_ODDS

    def forward(self, channels: Tensor) -> Tensor:
        middle = refined(self.to_middle(self.first(channels).relu()).relu(), self.middle[:1])
        coarse = refined(self.to_coarse(middle).relu(), self.coarse)
        middle = refined(middle + functional.interpolate(self.from_coarse(coarse), scale_factor=2), self.middle[1:])
        return functional.pixel_shuffle(self.last(self.head(middle).relu()), 2)


def refined(features: Tensor, layers: nn.ModuleList) -> Tensor:
    for layer in layers:
        features = (features + layer(features)).relu()
    return features


class Detector(nn.Module):
    """What is exported: `(N, 1, H, W)` pictures in, `(N, 5, H / 2, W / 2)` answers out."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, pictures: Tensor) -> Tensor:
        return self.network(normalised(pictures))
