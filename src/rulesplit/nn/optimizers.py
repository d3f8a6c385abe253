"""A lean Adam for the members, and Muon for the VAE."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam(torch.optim.Optimizer):
    """torch's fused Adam without the bookkeeping around it, which is a tenth of a small step.

    It gives the same weights as `torch.optim.Adam(fused=True)`, and can load its state.
    """

    def __init__(self, params: Iterable[Tensor], lr: float) -> None:
        super().__init__(params, {"lr": lr, "fused": True})

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        for group in self.param_groups:
            moving = [weights for weights in group["params"] if weights.grad is not None]
            if not moving:
                continue
            for weights in moving:
                if not self.state[weights]:
                    moments = {key: torch.zeros_like(weights) for key in ("exp_avg", "exp_avg_sq")}
                    self.state[weights] = {
                        "step": torch.zeros((), device=weights.device),
                        **moments,
                    }
            steps, first, second = (
                [self.state[weights][key] for weights in moving]
                for key in ("step", "exp_avg", "exp_avg_sq")
            )
            with torch.no_grad():
                adam(
                    *(moving, [weights.grad for weights in moving], first, second, [], steps),
                    fused=True,
                    amsgrad=False,
                    beta1=0.9,
                    beta2=0.999,
                    lr=_rate(group, moving[0]),
                    weight_decay=0.0,
                    eps=1e-8,
                    maximize=False,
                )
        return loss


def _rate(group: dict[str, Any], weights: Tensor) -> Any:
    """On CUDA a tensor, as in a captured step, so that an eager step rounds in the same way."""
    if not weights.is_cuda:
        return group["lr"]
    return torch.as_tensor(group["lr"], dtype=torch.float32, device=weights.device)


THIN = 20  # a matrix with a side this short is an input or output layer, and is left to Adam


def orthogonalise(matrix: Tensor) -> Tensor:
    """Roughly UVᵀ from the matrix's SVD, by five Newton-Schulz steps with Jordan's coefficients."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    x: Tensor = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


class Muon(torch.optim.Optimizer):
    """Muon (Jordan et al. 2024) for hidden layers and Adam for the rest, under one learning rate.

    Muon orthogonalises the momentum, so that weak directions learn as fast as strong ones. torch's
    own refuses convolution kernels, and works in bfloat16, which is slow on most CPUs.
    """

    def __init__(self, parameters: Iterable[Tensor], lr: float) -> None:
        super().__init__(parameters, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        for group in self.param_groups:
            for weights in group["params"]:
                hidden = min(len(weights), weights[0].numel()) > THIN
                direction = (_muon if hidden else _adam)(weights.grad, self.state[weights])
                weights.sub_(direction.mul_(group["lr"]))
        return loss


def _muon(gradient: Tensor, state: dict[str, Any]) -> Tensor:
    if not state:
        state["momentum"] = torch.zeros_like(gradient)
    ahead = gradient.lerp(state["momentum"].lerp_(gradient, 0.05), 0.95).flatten(1)  # Nesterov's
    size = 0.2 * max(ahead.shape) ** 0.5  # entries of about 0.2, as Adam's steps have
    return orthogonalise(ahead).mul_(size).reshape(gradient.shape)


def _adam(gradient: Tensor, state: dict[str, Any]) -> Tensor:
    if not state:
        state.update(step=0, mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
    # A CUDA graph would freeze a Python count.
    state["step"] = torch.as_tensor(state["step"], dtype=torch.float64, device=gradient.device)
    state["step"] += 1
    mean: Tensor = state["mean"].lerp_(gradient, 0.1) / (1 - 0.9 ** state["step"])
    square = state["square"].lerp_(gradient.square(), 0.001) / (1 - 0.999 ** state["step"])
    return mean.div_(square.sqrt_().add_(1e-8))
