"""Two references that are given true labels of the unlabelled rows, which no method gets."""

from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rulesplit.arrays import Ints
from rulesplit.data.rows import RowsDataModule
from rulesplit.errors import RuleSplitError, require_count, require_number
from rulesplit.nn.members import Members, ModuleMembers, OnTrunks, StackedLinear, StackedMLP
from rulesplit.training.ensemble import Ensemble
from rulesplit.training.peers import RandomRestarts
from rulesplit.training.step import Batch, Terms

REGRESSIONS = 20


class Ceiling(Ensemble):
    """Each member is trained on its own rule's true labels for all of the unlabelled rows.

    At a mix rate of one half those are unconfounded, so this shows the most that the inputs allow.
    """

    pool_y: Tensor  # (rules, rows)

    def __init__(self, lam: float = 0, probes: int = 512, **settings: Any) -> None:
        super().__init__(lam=lam, probes=probes, **settings)
        self.refuse_unused(lam=lam)

    def adapt_to(self, data: RowsDataModule) -> None:
        super().adapt_to(data)
        known = _true_labels(self, data)
        self.register_buffer("pool_y", torch.from_numpy(known.T.copy()), persistent=False)
        self.n_labelled = len(known)

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        each = zip(self(batch.probes), self.pool_y[:, batch.probe_rows], strict=True)
        fit = torch.stack([self.label_loss(z[None], y) for z, y in each]).sum()
        return {"loss": fit, "cross_entropy": fit}


class DFR(RandomRestarts):
    """Deep feature reweighting (Kirichenko, Izmailov and Wilson 2023).

    After normal training, each member's last layer becomes the mean of 20 L1 logistic regressions
    on the standardised features below it. Each is fitted to a group-balanced subset with that
    rule's true labels, where a group is one combination of the rules' classes.

    Args:
        per_group: the new labels, from unlabelled rows, for each group.
        inverse_l1: C, the inverse strength of the L1 penalty.
    """

    def __init__(self, per_group: int = 50, inverse_l1: float = 1.0, **settings: Any) -> None:
        super().__init__(**settings)
        self.per_group = require_count("per_group", per_group)
        self.inverse_l1 = require_number("inverse_l1", inverse_l1, positive=True)

    def adapt_to(self, data: RowsDataModule) -> None:
        super().adapt_to(data)
        _true_labels(self, data)  # refuse unfit data before training
        self._last_layer(0, self.inputs(torch.from_numpy(data.x[:2])))

    @torch.no_grad()
    def finish(self, data: RowsDataModule) -> dict[str, float]:
        from sklearn.linear_model import LogisticRegression  # which is slow to import

        known, rng = _true_labels(self, data), np.random.default_rng(self.seed)
        # scikit-learn 1.8 replaced `penalty` by `l1_ratio`, which earlier versions ignore here.
        l1 = (
            {"penalty": "l1"}
            if LogisticRegression().get_params().get("penalty") == "l2"
            else {"l1_ratio": 1}
        )
        new = _balanced(known, self.per_group, rng)
        # The labelled rows add to the groups that agree.
        x = np.vstack([data.unlabelled_at(new), data.x])
        y = np.vstack([known[new], np.tile(data.y[:, None], self.n_members)])
        subsets = [_balanced(y, self.per_group, rng) for _ in range(REGRESSIONS)]
        for member, labels in enumerate(y.T):
            hidden, weight, bias = self._last_layer(member, self.inputs(torch.from_numpy(x)))
            features = hidden.double().numpy()
            centre, spread = features.mean(0), features.std(0) + 1e-9
            scaled, fits = (features - centre) / spread, []
            for rows, label in product(subsets, range(len(self.classes))[-len(weight) :]):
                model = LogisticRegression(
                    C=self.inverse_l1, solver="liblinear", random_state=0, **l1
                )
                model.fit(scaled[rows], labels[rows] == label)
                fits.append(np.r_[model.coef_[0], model.intercept_])
            mean = np.reshape(fits, (REGRESSIONS, len(weight), -1)).mean(0)
            slopes = mean[:, :-1] / spread
            weight.copy_(torch.from_numpy(slopes))
            bias.copy_(torch.from_numpy(mean[:, -1] - slopes @ centre))
        return {}

    def _last_layer(self, index: int, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """A member's features (N, H), and views of the weights (K, H) and biases (K,) on them."""
        members: Members = self.members
        if isinstance(members, OnTrunks):
            x = members.features(index, x)
            members = members.heads
        if isinstance(members, StackedLinear):
            return x, members.weight[index], members.bias[index, :, 0]
        if type(members) is StackedMLP and members.logits != 2:
            hidden = members.hidden(x, members.w1, members.b1, members.w2, members.b2)
            return hidden[index].T, members.w3[index].T, members.b3[index, :, 0]
        last = (
            list(members.each[index].modules())[-1] if isinstance(members, ModuleMembers) else None
        )
        if not isinstance(last, nn.Linear) or last.bias is None:
            raise RuleSplitError("DFR needs members that end in one linear layer with a bias")
        seen: list[Tensor] = []
        with last.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
            members.one(index, x)
        return seen[0], last.weight, last.bias


def _balanced(labels: Ints, per_group: int, rng: np.random.Generator) -> Ints:
    """Up to `per_group` random rows with each combination of labels."""
    group = np.unique(labels, axis=0, return_inverse=True)[1]
    rows = (rng.permutation(np.flatnonzero(group == each)) for each in np.unique(group))
    return np.concatenate([each[:per_group] for each in rows])


def _true_labels(method: Ensemble, data: RowsDataModule) -> Ints:
    """Each rule's true labels of the unlabelled rows."""
    known = data.unlabelled_labels
    if data.unlabelled is None or known is None or known.shape[1] != method.n_members:
        raise RuleSplitError(
            f"{type(method).__name__} needs a member for each rule, and a benchmark with data.mix"
        )
    return known
