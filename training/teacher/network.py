"""The teacher: three times the detector's cost, and with the same inputs and answers."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from training.cells.network import ANSWERS, FIRST_LOG_ODDS, refined

_FINE, _MIDDLE, _COARSE = 16, 48, 64  # channels at strides of 2, 4 and 8


class Teacher(nn.Module):
    """A small U-Net on normalised pictures whose sides are multiples of 8."""

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Conv2d(2, _FINE, 4, 2, 1)
        self.fine, self.fine_again = (nn.Conv2d(_FINE, _FINE, 3, 1, 1) for _ in range(2))
        self.to_middle, self.to_coarse = nn.Conv2d(_FINE, _MIDDLE, 3, 2, 1), nn.Conv2d(_MIDDLE, _COARSE, 3, 2, 1)
        self.middle = nn.ModuleList(nn.Conv2d(_MIDDLE, _MIDDLE, 3, 1, 1) for _ in range(3))
        self.coarse = nn.ModuleList(nn.Conv2d(_COARSE, _COARSE, 3, 1, 1) for _ in range(2))
        self.from_coarse, self.from_middle = nn.Conv2d(_COARSE, _MIDDLE, 1), nn.Conv2d(_MIDDLE, _FINE, 1)
        self.last = nn.Conv2d(_FINE, ANSWERS, 1)
        with torch.no_grad():
            self.last.bias[0] = FIRST_LOG_ODDS

    def forward(self, channels: Tensor) -> Tensor:
        fine = self.fine(self.first(channels).relu()).relu()
        middle = refined(self.to_middle(fine).relu(), self.middle[:1])
        coarse = refined(self.to_coarse(middle).relu(), self.coarse)
        middle = refined(middle + functional.interpolate(self.from_coarse(coarse), scale_factor=2), self.middle[1:])
        fine = (fine + functional.interpolate(self.from_middle(middle), scale_factor=2)).relu()
        return self.last(self.fine_again(fine).relu())
