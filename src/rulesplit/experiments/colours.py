"""`experiment=coloured_digits`: CNNs trained end to end, and maps of what each reads."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from rulesplit.arrays import Floats
from rulesplit.data.coloured import ColouredDigits
from rulesplit.experiments.ensemble_run import EnsembleRun
from rulesplit.training.ensemble import Ensemble

SHOWN = 2  # digits of each class


@dataclass(frozen=True, kw_only=True)
class ColoursRun(EnsembleRun[ColouredDigits]):
    def maps(
        self, normal: Ensemble, ensemble: Ensemble, counterfactuals: Floats | None
    ) -> dict[str, Any]:
        """A few test digits in both colours, with each network's answers and input gradients."""
        test, shapes = self.data.test_x.reshape(-1, *self.data.shape), self.data.test_labels[:, 0]
        ink = np.concatenate([test[shapes == label][:SHOWN].sum(1) for label in (0, 1)])
        x = (ink[:, None, None] * np.eye(2)[:, :, None, None]).reshape(-1, *self.data.shape)
        with torch.no_grad():
            results = [each.with_gradients(torch.from_numpy(x)) for each in (normal, ensemble)]
        z, gradients = (torch.cat(parts) for parts in zip(*results, strict=True))
        recoloured = [n.predict(test) != n.predict(test[:, ::-1]) for n in (normal, ensemble)]
        return {
            "digits": x,
            "class_1": z.sigmoid().numpy(),
            "gradients": gradients.reshape(len(z), *x.shape).numpy(),
            "swayed": np.hstack(recoloured).mean(0),
        }
