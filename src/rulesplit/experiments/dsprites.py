"""`experiment=dsprites`: three rules, recovered in the latent space of a frozen β-VAE."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from rulesplit.data.latents import LatentsDataModule
from rulesplit.data.problems import Floats
from rulesplit.errors import RuleSplitError
from rulesplit.experiments.folder import CHECKPOINT, VAE_CHECKPOINT
from rulesplit.experiments.known_rules import KnownRulesExperiment
from rulesplit.experiments.latent_maps import FRAMES, traversals, uphill_walks
from rulesplit.nn.vae import SLACK_VARIANCE
from rulesplit.training.beta_vae import BetaVAE
from rulesplit.training.checkpoint import load_vae, save_vae
from rulesplit.training.ensemble import Ensemble
from rulesplit.training.grids import image_grid

SHIPPED = Path(__file__).with_name("dsprites_vae.ckpt")  # experiment=dsprites_vae seed=0


def frozen_vae(path: str | None = None) -> BetaVAE:
    """The VAE in a checkpoint or in a run folder, or else the one that comes with rulesplit."""
    file = SHIPPED if path is None else Path(path).expanduser()
    if file.is_dir():
        file /= VAE_CHECKPOINT if (file / VAE_CHECKPOINT).exists() else CHECKPOINT
    if not file.is_file():
        raise RuleSplitError(f"no VAE checkpoint at {file}")
    return load_vae(file)


@dataclass(frozen=True, kw_only=True)
class SpritesExperiment(KnownRulesExperiment[LatentsDataModule]):
    """Training sees the encoded rows alone. `vae` is here to be stored and to decode pictures."""

    vae: BetaVAE
    source: dict[str, str]

    def __post_init__(self) -> None:
        if (active := int(self.data.active.sum())) < self.recipe.n_members:
            raise RuleSplitError(
                f"the VAE has {active} active latents (posterior variance up to {SLACK_VARIANCE}), "
                f"but {self.recipe.n_members} members need one each; "
                "train it for longer, or lower model.n_members"
            )

    @property
    def inputs(self) -> dict[str, str]:
        return {"images": self.source["images_sha256"], "vae": self.vae.weights_sha256()}

    def maps(
        self, normal: Ensemble, ensemble: Ensemble, counterfactuals: Floats | None
    ) -> dict[str, Any]:
        # Walks start from the class 0 image nearest to that class's mean: small, and top left.
        below = self.data.x[~self.data.y]
        start = below[np.square(below - below.mean(0)).sum(1).argmin()]
        walks = torch.cat([uphill_walks(normal, start), uphill_walks(ensemble, start)])
        pictures = traversals(self.vae, self.data.test_x, self.data.active)
        pictures["walks"] = image_grid(self.vae.decode(walks)).numpy()
        if counterfactuals is not None:
            after = counterfactuals[:, :FRAMES]
            z = torch.from_numpy(np.vstack([self.data.test_x[None, : after.shape[1]], after]))
            pictures["decoded"] = image_grid(self.vae.decode(z).nan_to_num()).numpy()
        return pictures

    def record(self, folder: Path) -> dict[str, Any]:
        save_vae(self.vae, folder / VAE_CHECKPOINT)  # the members mean nothing without it
        vae = {"seed": self.vae.seed, "weights_sha256": self.vae.weights_sha256()}
        return {
            "source": self.source,
            "vae": {**vae, "active_latents": int(self.data.active.sum())},
        }
