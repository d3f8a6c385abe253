"""What our LightningModules share: noticing a diverged loss without waiting for every step."""

import pytorch_lightning as pl
from torch import Tensor

from rulesplit.errors import DivergenceError


class WatchedModule(pl.LightningModule):
    """Call `time_to_log` once in each training step."""

    _loss_so_far: Tensor | float = 0.0
    remedy = "a lower learning_rate"

    def time_to_log(self, loss: Tensor) -> bool:
        """Whether this step is logged. If so, first check that every loss until now was finite."""
        self._loss_so_far = total = self._loss_so_far + loss.detach()  # stays on the device
        done = self.global_step + 1
        if done % self.trainer.log_every_n_steps and done < self.trainer.max_steps:  # type: ignore[attr-defined]
            return False
        self.require_finite(total, done)
        return True

    def require_finite(self, loss: Tensor, step: int) -> None:
        if not loss.isfinite():
            raise DivergenceError(
                f"the loss became non-finite (NaN or infinity) by step {step}; try {self.remedy}"
            )

    def on_train_end(self) -> None:
        self._loss_so_far = 0.0  # or a CUDA tensor would stay with the fitted model
