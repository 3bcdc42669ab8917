"""SOAP (Vyas et al. 2024): Adam, run along the main axes of each convolution's gradients.

On a CPU few steps can be had, and each then teaches more than one of plain Adam.
"""

from typing import Any

import torch
from torch import Tensor

GATHER_EVERY, TURN_EVERY, EARLY_STEPS = 4, 40, 10


class Soap(torch.optim.Optimizer):
    """For convolutions' weights only. Each is taken as (outputs, places, inputs)."""

    def __init__(self, weights: list[Tensor], rate: float, decay: float) -> None:
        super().__init__(weights, {"lr": rate})
        self._steps, self._decay = 0, decay

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:
        self._steps += 1
        rate = self.param_groups[0]["lr"]
        for weight in self.param_groups[0]["params"]:
            view = weight.permute(0, 2, 3, 1)
            move = self._move(self.state[weight], weight.grad.permute(0, 2, 3, 1).flatten(1, 2))
            view.mul_(1 - rate * self._decay).sub_(move.view(view.shape), alpha=rate)

    def _move(self, state: dict[str, Any], gradient: Tensor) -> Tensor:
        if not state:
            state["mean"], state["square"] = torch.zeros_like(gradient), torch.zeros_like(gradient)
            state["scatters"] = [gradient.new_zeros(size, size) for size in gradient.shape]
            state["axes"] = [torch.eye(size, device=gradient.device) for size in gradient.shape]
        if self._steps % GATHER_EVERY == 0 or self._steps <= EARLY_STEPS:
            for side, scatter in enumerate(state["scatters"]):
                rows = gradient.movedim(side, 0).flatten(1)
                scatter.lerp_(rows @ rows.T, 0.05)
        if self._steps % TURN_EVERY == 0 or self._steps <= EARLY_STEPS:
            mean = _turned(state["mean"], [each.T for each in state["axes"]])
            state["axes"] = [_main_axes(each) for each in state["scatters"]]
            state["mean"] = _turned(mean, state["axes"])
        turned = _turned(gradient, state["axes"])
        state["mean"].lerp_(turned, 0.07)
        state["square"].lerp_(turned.square(), max(0.02, 1 / self._steps))
        # After a turn, the mean can lie along an axis whose square is nearly 0, and that step would wreck the layer.
        move = (state["mean"] / (state["square"].sqrt() + 1e-10)).clamp(-1, 1)
        return _turned(move, [each.T for each in state["axes"]])


def _main_axes(scatter: Tensor) -> Tensor:
    ridge = 1e-8 * torch.eye(len(scatter), device=scatter.device)  # dead channels would stall the solver
    return torch.linalg.eigh((scatter / (scatter.trace() + 1e-30) + ridge).double())[1].float()


def _turned(values: Tensor, axes: list[Tensor]) -> Tensor:
    outputs, places, inputs = axes
    return places.T @ ((outputs.T @ values.flatten(1)).view(values.shape) @ inputs)
