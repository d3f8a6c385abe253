"""Fine-tuning a pretrained image model under heads that were trained on its frozen features."""

import os
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rulesplit.arrays import Floats
from rulesplit.data.encoded import ItemsDataModule
from rulesplit.data.pixels import PixelsDataModule
from rulesplit.data.rows import RowsDataModule
from rulesplit.errors import require_choice, require_count, require_number
from rulesplit.nn.members import OnTrunks
from rulesplit.training.answers import Answers
from rulesplit.training.ensemble import Ensemble
from rulesplit.training.fit import Method
from rulesplit.training.local_independence import LocalIndependence
from rulesplit.training.step import Batch, Terms

RELATIVE_RATE = 3e-3  # of the trunk's typical weight
APART = 0.875  # the share of an unlabelled batch on which the heads differ
SUREST = 0.7  # the share of a head's answers that become its labels


class SelfTraining(Ensemble):
    """Each member learns the labels, and its own surest answers on the unlabelled rows.

    A whole network can meet any reward for disagreement by learning the unlabelled images by
    heart, and then unlearns the harder rule. Fixed answers give it no such way out.
    """

    taught: Tensor  # (M, U)
    trusted: Tensor

    def teach(self, answers: Answers) -> None:
        """Take the heads' answers for every unlabelled row."""
        sureness = answers.probabilities.max(2)
        trusted = sureness >= np.quantile(sureness, 1 - SUREST, axis=0)
        for name, values in {"taught": answers.each, "trusted": trusted}.items():
            self.register_buffer(name, torch.from_numpy(values.T.copy()), persistent=False)

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        z = self(torch.cat([batch.x, batch.probes]))
        z_rows, z_probes = z.split([len(batch.x), len(batch.probes)], dim=1)
        fit, rows = self.label_loss(z_rows, batch.y), batch.probe_rows
        each = zip(z_probes, self.taught[:, rows], strict=True)
        losses = torch.cat([self.target.loss(outputs[None], y) for outputs, y in each])
        own = (losses * self.trusted[:, rows]).mean(1).sum()
        return {"loss": fit + own, "cross_entropy": fit, "own_answers": own}


def favouring_disagreement(answers: Answers) -> Floats:
    """Chances that fill most of a batch with rows on which the members differ.

    The labelled half of a step already has rows on which they agree.

    >>> favouring_disagreement(Answers(np.array([[0, 1], [1, 1], [0, 0]]), None)).tolist()
    [0.875, 0.0625, 0.0625]
    """
    differ = np.ptp(answers.each, axis=1) > 0
    sizes = np.bincount(differ)[differ.astype(int)]
    return np.asarray(np.where(differ, APART, 1 - APART) / sizes)


@dataclass(frozen=True)
class FineTuning:
    """The settings of `finetune=trunk` and `finetune=copies`; docs/pretrained.md describes them."""

    copies: bool = False
    steps: int = 500
    learning_rate: float | None = None
    batch_size: int = 32
    augment: bool = True
    self_training: bool = True
    workers: int | None = None

    def __post_init__(self) -> None:
        for name in ("copies", "augment", "self_training"):
            require_choice(f"finetune.{name}", getattr(self, name), (True, False))
        require_count("finetune.steps", self.steps)
        require_count("finetune.batch_size", self.batch_size)
        if self.workers is not None:
            require_count("finetune.workers", self.workers, minimum=0)
        if self.learning_rate is not None:
            require_number("finetune.learning_rate", self.learning_rate, positive=True)

    def pixels(self, frozen: RowsDataModule, device: str) -> PixelsDataModule:
        """The data to fine-tune on."""
        assert isinstance(frozen, ItemsDataModule)
        workers = self.workers
        if workers is None:  # on a CPU the network needs the cores
            workers = min(8, os.cpu_count() or 1) if device == "cuda" else 0
        return PixelsDataModule(frozen, device, self.batch_size, self.augment, workers)

    def method(
        self, first: Method, heads: Ensemble, data: PixelsDataModule, share: float = 1
    ) -> Method:
        """What goes on from the `heads` that `first` trained, for a `share` of the steps."""
        frozen, kind, answers = data.module.frozen, first.kind, None
        settings: dict[str, Any] = first.settings | {"lam_ramp": (0, 0)}
        ours = self.self_training and kind is LocalIndependence
        if ours and frozen.classes and frozen.unlabelled is not None:
            kind, answers = SelfTraining, heads.answers(frozen.unlabelled)
            settings = {name: settings.get(name) for name in ("n_members", "member")}
        data.draw_unlabelled_by(answers and favouring_disagreement(answers))
        settings |= {
            "tuned": {
                "encoder": dict(frozen.encoder),
                "heads": heads.architecture,
                "copies": self.copies,
            },
            "steps": max(1, round(share * self.steps)),
            "schedule": "one_cycle",
            "shape": None,
            "wide": False,
            "rescale": False,
            "gradient_weights": "equal",
            "decay": 0,
        }
        return Method(kind, attempts=1, prepare=partial(self._start, heads, answers), **settings)

    def _start(self, heads: Ensemble, answers: Answers | None, ensemble: Any) -> None:
        members: OnTrunks = ensemble.members
        members.heads.load_state_dict(heads.members.state_dict())
        members.scaling.load_state_dict(heads.box.state_dict())
        ensemble.target.load_state_dict(heads.target.state_dict())
        ensemble.learning_rate = self.learning_rate or RELATIVE_RATE * _typical_weight(members)
        ensemble.hparams["learning_rate"] = ensemble.learning_rate
        if answers:
            ensemble.teach(answers)


def _typical_weight(members: OnTrunks) -> float:
    """The median over the trunk's layers of their weights' root mean square.

    Adam moves each weight by about its rate, and pretrained models differ tenfold in this size.
    """
    matrices = (each.detach() for each in members.trunks[0].parameters() if each.ndim > 1)
    return float(np.median([float(each.square().mean().sqrt()) for each in matrices]))
