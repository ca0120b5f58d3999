"""The Muon optimiser in float32. PyTorch's own works in bfloat16, which many CPUs emulate twenty times more slowly."""

import torch
from torch import Tensor

_MOMENTUM, _WEIGHT_DECAY = 0.95, 0.02
_QUINTIC, _ROUNDS = (3.4445, -4.775, 2.0315), 5  # of the Newton-Schulz iteration


class Muon(torch.optim.Optimizer):
    """Steps each kernel along its Nesterov momentum, with every singular value of that brought near 1."""

    def __init__(self, kernels: list[Tensor], rate: float) -> None:
        super().__init__(kernels, {"lr": rate})

    @torch.no_grad()
    def step(self) -> None:
        (group,) = self.param_groups
        for kernel in group["params"]:
            mean = self.state[kernel].setdefault("mean", torch.zeros_like(kernel)).lerp_(kernel.grad, 1 - _MOMENTUM)
            direction = _orthogonalised(kernel.grad.lerp(mean, _MOMENTUM).flatten(1)).view_as(kernel)
            kernel -= group["lr"] * (direction + _WEIGHT_DECAY * kernel)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with every singular value near 1."""
    matrix, (first, third, fifth) = matrix / (matrix.norm() + 1e-7), _QUINTIC
    for _ in range(_ROUNDS):
        gram = matrix @ matrix.T
        matrix = first * matrix + (third * gram + fifth * gram @ gram) @ matrix
    return matrix
