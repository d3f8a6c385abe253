"""`experiment=dsprites`: three rules, recovered in the latent space of a frozen β-VAE."""

from dataclasses import dataclass
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np
import torch

from rulesplit.arrays import Floats
from rulesplit.data.latents import LatentsDataModule
from rulesplit.data.sprite_files import load_sprites
from rulesplit.errors import RuleSplitError, require_count, require_text
from rulesplit.experiments.folder import CHECKPOINT, VAE_CHECKPOINT
from rulesplit.experiments.paper.baselines import RunWithBaselines
from rulesplit.experiments.paper.latent_maps import FRAMES, traversals, uphill_walks
from rulesplit.nn.vae import SLACK_VARIANCE
from rulesplit.training.beta_vae import BetaVAE, image_grid
from rulesplit.training.checkpoint import load_vae, save_vae
from rulesplit.training.ensemble import Ensemble

SHIPPED = Path(__file__).with_name("dsprites_vae.ckpt")  # experiment=dsprites_vae seed=0


def frozen_vae(path: str | None = None) -> BetaVAE:
    """The VAE in a checkpoint or in a run folder, or else the one that comes with rulesplit."""
    file = SHIPPED if path is None else Path(require_text("data.vae", path)).expanduser()
    if file.is_dir():
        file /= VAE_CHECKPOINT if (file / VAE_CHECKPOINT).exists() else CHECKPOINT
    if not file.is_file():
        raise RuleSplitError(f"no VAE checkpoint at {file}")
    return load_vae(file)


class EncodedSprites(LatentsDataModule):
    """The sprites' latents under `encoder`, whose config takes its path from `vae`.

    Other settings go to `load_sprites` or to `LatentsDataModule`.
    """

    def __init__(self, encoder: BetaVAE, device: str, vae: str | None, **settings: Any) -> None:
        if not isinstance(encoder, BetaVAE):
            raise RuleSplitError("experiment=dsprites needs encoder=beta_vae")
        origin = signature(load_sprites).parameters.keys() & settings.keys()
        sprites = load_sprites(**{key: settings.pop(key) for key in origin})
        super().__init__(sprites.bits, encoder.to(device).posterior, **settings)
        self.vae, self.source = encoder.cpu(), sprites.source

    def checksums(self) -> dict[str, str]:
        return {"images": self.source["images_sha256"], "vae": self.vae.weights_sha256()}


@dataclass(frozen=True, kw_only=True)
class SpritesRun(RunWithBaselines[EncodedSprites]):
    """Trains members on the latents, stores the VAE beside them, and decodes the figures."""

    def __post_init__(self) -> None:
        active, members = self.data.active.sum(), self.model.settings["n_members"]
        if active < require_count("n_members", members):
            raise RuleSplitError(
                f"the VAE has {active} active latents (posterior variance up to {SLACK_VARIANCE}), "
                f"but {members} members need one each; "
                "train it for longer, or lower model.n_members"
            )

    def maps(
        self, normal: Ensemble, ensemble: Ensemble, counterfactuals: Floats | None
    ) -> dict[str, Any]:
        # Walks start from the class 0 image nearest to that class's mean: small, and top left.
        below = self.data.x[self.data.y == 0]
        start = below[np.square(below - below.mean(0)).sum(1).argmin()]
        walks = torch.cat([uphill_walks(normal, start), uphill_walks(ensemble, start)])
        pictures = traversals(self.data.vae, self.data.test_x, self.data.active)
        pictures["walks"] = image_grid(self.data.vae.decode(walks)).numpy()
        if counterfactuals is not None:
            after = counterfactuals[:, :FRAMES]
            z = torch.from_numpy(np.vstack([self.data.test_x[None, : after.shape[1]], after]))
            pictures["decoded"] = image_grid(self.data.vae.decode(z).nan_to_num()).numpy()
        return pictures

    def record(self, folder: Path) -> dict[str, Any]:
        vae, active = self.data.vae, int(self.data.active.sum())
        save_vae(vae, folder / VAE_CHECKPOINT)  # the members mean nothing without it
        about = {"seed": vae.seed, "weights_sha256": vae.weights_sha256(), "active_latents": active}
        return super().record(folder) | {"vae": about}
