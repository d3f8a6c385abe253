"""torch's fused Adam without the bookkeeping around it, which is a tenth of a small step."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam(torch.optim.Optimizer):
    """It gives the same weights as `torch.optim.Adam(fused=True)`, and reads that one's state."""

    def __init__(self, params: Iterable[Tensor], lr: float, weight_decay: float = 0.0) -> None:
        super().__init__(params, {"lr": lr, "weight_decay": weight_decay, "fused": True})

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        for group in self.param_groups:
            moving = [weights for weights in group["params"] if weights.grad is not None]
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
                    lr=group["lr"],
                    weight_decay=group["weight_decay"],
                    eps=1e-8,
                    maximize=False,
                )
        return loss
