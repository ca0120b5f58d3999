"""From a small colour picture to the log-odds of an instrument at every second pixel."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_WIDTHS = (16, 24, 32, 48)  # channels at strides of 2, 4, 8 and 16
_DARK_OFFSET_GREY = 12


def normalised(pictures: Tensor) -> Tensor:
    """Brightness and two axes of hue, against the picture's own means, and the hue as it is."""
    red, green, blue = torch.log(pictures + _DARK_OFFSET_GREY).split(1, 1)
    planes = torch.cat([0.5 * (red + green), 2 * (red - green), 3 * (blue - green)], 1)
    light = pictures[:, :1] + 1  # so that the black surround counts for nothing
    means = (planes * light).mean((2, 3), keepdim=True) / light.mean((2, 3), keepdim=True)
    return torch.cat([planes - means, planes[:, 1:]], 1)


def _layer(inputs: int, outputs: int, side: int = 3, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, side, stride, dilation * ((side - 1) // 2), dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


def _doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2)


class Network(nn.Module):
    """A small U-Net on `(N, 3, H, W)` grey levels, whose sides are multiples of 16."""

    def __init__(self) -> None:
        super().__init__()
        a, b, c, d = _WIDTHS
        self.to_2 = _layer(5, a, 2, 2)
        self.to_4 = nn.Sequential(_layer(a, b, 3, 2), _layer(b, b))
        self.to_8 = nn.Sequential(_layer(b, c, 3, 2), _layer(c, c))
        self.to_16 = _layer(c, d, 3, 2)
        self.wide = nn.ModuleList(_layer(d, d, dilation=dilation) for dilation in (1, 2))
        self.from_16, self.at_8 = _layer(d, c, 1), _layer(c, c)
        self.from_8, self.at_4 = _layer(c, b, 1), _layer(b, a)
        self.last = nn.Conv2d(a, 4, 3, 1, 1)

    def forward(self, pictures: Tensor) -> Tensor:
        at_4 = self.to_4(self.to_2(normalised(pictures).contiguous(memory_format=torch.channels_last)))
        at_8 = self.to_8(at_4)
        at_16 = self.to_16(at_8)
        for layer in self.wide:
            at_16 = at_16 + layer(at_16)
        at_8 = self.at_8(at_8 + _doubled(self.from_16(at_16)))
        return functional.pixel_shuffle(self.last(self.at_4(at_4 + _doubled(self.from_8(at_8)))), 2)
