"""Using an ensemble on any number of rows: its answers, and the scores that are logged of them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from rulesplit.arrays import Floats
from rulesplit.data.rows import Part, RowsDataModule
from rulesplit.errors import RuleSplitError
from rulesplit.nn.independence import local_mutual_information, mean_over_pairs, squared_cosines
from rulesplit.nn.targets import Likelihood
from rulesplit.training.answers import MEAN, Answers, member_names
from rulesplit.training.scheduled import ScheduledModule
from rulesplit.training.step import Batch

CHUNK, MOST_VALUES = 1024, 2**22  # rows scored at a time, and the values in them or in probes


class Predicting(ScheduledModule):
    """Prediction and validation for a module that maps rows to the outputs of several members."""

    classes: list[Any]
    n_features: int
    n_members: int
    shape: tuple[int, ...]
    target: Likelihood

    def with_gradients(self, x: Tensor) -> tuple[Tensor, Tensor]:
        raise NotImplementedError

    @property
    def _most_rows(self) -> int:
        return max(2, MOST_VALUES // self.n_features)

    def _shaped(self, x: Tensor) -> Tensor:
        return x if x.shape[1:] == self.shape else x.reshape(len(x), *self.shape)

    def log_odds(self, x: ArrayLike) -> Floats:
        """Each member's log-odds (N, M), or its logits (N, M, classes), for any number of rows."""
        return self._in_chunks(x, lambda rows: self(rows).transpose(0, 1).double())

    def predict(self, x: ArrayLike, member: int | None = None) -> NDArray[Any]:
        """Each member's answer (N, M), or one member's (N,): a place in `classes`, or a number."""
        answer = self.target.predict
        if member is None:
            return self._in_chunks(x, lambda rows: answer(self(rows)).T)
        return self._in_chunks(x, lambda rows: answer(self._one(member, rows)[None])[0])

    def _one(self, member: int, x: Tensor) -> Tensor:
        z: Tensor = self(x)[member]
        return z

    def predict_proba(self, x: ArrayLike) -> Floats:
        """Each member's class probabilities (N, M, classes), for a target with classes."""
        return self._in_chunks(
            x, lambda rows: self.target.probabilities(self(rows).double()).transpose(0, 1)
        )

    def answers(self, x: ArrayLike) -> Answers:
        """The members' answers and probabilities, from one pass over the rows."""
        return self._answers(self._outputs(x))

    def _outputs(self, x: ArrayLike) -> Tensor:
        return torch.from_numpy(self.log_odds(x)).transpose(0, 1).to(self.device)

    def _answers(self, z: Tensor) -> Answers:
        p = self.target.probabilities(z) if self.classes else z[..., None][..., :0]
        return Answers(
            self.target.predict(z).T.numpy(force=True), p.transpose(0, 1).numpy(force=True)
        )

    def dependence(self, x: ArrayLike) -> Floats:
        """The means over pairs of cos² and of Equation 1's nats, at each row: (N, 2)."""

        def measure(rows: Tensor) -> Tensor:
            cos2 = squared_cosines(self.with_gradients(rows)[1])
            return mean_over_pairs(torch.stack([cos2, local_mutual_information(cos2)], 1)).double()

        return self._in_chunks(x, measure)

    @torch.no_grad()
    def _in_chunks(self, x: ArrayLike, function: Callable[[Tensor], Tensor]) -> NDArray[Any]:
        rows = x if torch.is_tensor(x) else torch.from_numpy(np.require(x, float, ["C", "W"]))
        given = tuple(rows.shape[1:])
        flat = 1 in (len(given), len(self.shape)) and math.prod(given) == self.n_features
        if not given or not (flat or given == self.shape):
            wanted = f"{self.n_features} columns" if len(self.shape) == 1 else f"shape {self.shape}"
            raise RuleSplitError(
                f"expected a batch of rows of {wanted}, got an array of shape {tuple(rows.shape)}"
            )
        if not len(rows):
            return np.empty((0, self.n_members))
        parts = self._shaped(rows).split(min(CHUNK, self._most_rows))
        return torch.cat([function(part.to(self.device)).cpu() for part in parts]).numpy()

    def on_validation_start(self) -> None:
        self._validated: list[tuple[Answers, NDArray[Any], float]] = []

    def validation_step(self, batch: Part, batch_idx: int) -> None:
        if batch.y is not None:
            z = self._outputs(batch.x)
            loss = self.target.loss(z, torch.from_numpy(batch.y).to(z.device)).mean(0).sum()
            self._validated.append((self._answers(z), batch.y, float(loss)))

    def on_validation_epoch_end(self) -> None:
        """Log the validation scores, and those on each true rule, which no method reads."""
        values, data = {}, getattr(self.trainer, "datamodule", None)
        if self._validated:
            parts, labels, losses = zip(*self._validated, strict=True)
            answers, y = Answers.joined(parts), np.concatenate(labels)
            values["val/loss"] = sum(losses) / len(y)
            for name, predicted in (answers.by_name | {MEAN: answers.mean}).items():
                values[f"val/accuracy/{name}"] = self.target.score(predicted, y)
        if isinstance(data, RowsDataModule) and data.rules:
            answers = self.answers(data.test_x)
            mean = {MEAN: answers.mean} if len(data.rules) == 1 else {}
            for name, predicted in (answers.by_name | mean).items():
                for rule, truth in zip(data.rules, data.test_labels.T, strict=True):
                    values[f"rule_accuracy/{name}/{rule}"] = self.target.score(predicted, truth)
        self.record(values)

    def measures(self, batch: Batch) -> dict[str, Tensor | float]:
        cos2, information = self.dependence(batch.x).mean(0)
        values = {"lam": batch.lam, "cos2": cos2, "local_mi": information}
        predictions = self.predict(batch.x).T
        for member, predicted in zip(member_names(self.n_members), predictions, strict=True):
            values[f"accuracy/{member}"] = self.target.score(predicted, batch.y.numpy(force=True))
        return values
