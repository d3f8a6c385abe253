"""The β-VAE with the capacity loss of Burgess et al. (2018, arXiv 1804.03599)."""

import hashlib
import io
from dataclasses import dataclass

import numpy as np
import torch
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor
from torchvision.transforms.functional import to_pil_image

from rulesplit.data.images import unpack
from rulesplit.data.problems import Floats
from rulesplit.data.sprites import Bits
from rulesplit.errors import RuleSplitError, require_choice, require_count, require_number
from rulesplit.nn.muon import Muon
from rulesplit.nn.vae import NETWORKS, VAE, kl_to_prior
from rulesplit.seeds import derive_seed
from rulesplit.training.grids import image_grid
from rulesplit.training.history import History
from rulesplit.training.watched import WatchedModule

CHUNK = 256  # images encoded at a time
SHOWN = 12  # sample reconstructions


@dataclass(frozen=True)
class VAERecipe:
    """Checked settings, as primitives. The defaults are `recipe=fast`; see docs/dsprites.md."""

    network: str = "broadcast"
    latents: int = 10
    gamma: float = 1.0
    capacity: float = 20.0
    capacity_steps: int = 100
    patches: int | None = 48

    steps: int = 40_000
    optimizer: str = "muon"
    learning_rate: float = 3e-3
    schedule: str = "trapezoid"
    clip: float | None = 300.0

    def __post_init__(self) -> None:
        require_choice("network", self.network, NETWORKS)
        require_choice("optimizer", self.optimizer, ("muon", "adam"))
        require_choice("schedule", self.schedule, ("trapezoid", "constant"))
        for name in ("latents", "capacity_steps", "steps", "patches"):
            if (value := getattr(self, name)) is not None or name != "patches":
                object.__setattr__(self, name, require_count(name, value))
        for name in ("gamma", "capacity", "learning_rate", "clip"):
            if (value := getattr(self, name)) is not None or name != "clip":
                positive = name in ("learning_rate", "clip")
                object.__setattr__(self, name, require_number(name, value, positive))
        if self.patches and self.network != "broadcast":
            raise RuleSplitError("patches needs network=broadcast; or set it to null")

    def capacity_at(self, step: int) -> float:
        """C, in nats.

        >>> [VAERecipe(capacity_steps=100).capacity_at(step) for step in (0, 25, 100, 500)]
        [0.0, 5.0, 20.0, 20.0]
        """
        return self.capacity * min(1, step / self.capacity_steps)

    def rate_factor(self, step: int) -> float:
        """The share of `learning_rate`. A trapezoid rises for 200 steps; its last 40% falls."""
        if self.schedule == "constant":
            return 1.0
        return min(1, (step + 1) / 200, (1 - step / self.steps) / 0.4)


class BetaVAE(WatchedModule):
    """Learns latents from images (B, 1, 64, 64). Its weights and noise follow from `seed`."""

    def __init__(self, recipe: VAERecipe, seed: int = 0) -> None:
        super().__init__()
        self.recipe, self.seed = recipe, seed
        self._noise_seed = derive_seed(seed, "vae noise")
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(derive_seed(seed, "vae weights"))
            self.vae = VAE(recipe.network, recipe.latents)

    def training_step(self, images: Tensor, batch_idx: int) -> Tensor:
        """Cross-entropy + γ·|KL − C|, with both averaged over the batch first."""
        recipe, step = self.recipe, self.global_step
        reconstruction, kl = self.terms(images, self._noise_seed + step, recipe.patches)
        capacity = recipe.capacity_at(step)
        loss = reconstruction + recipe.gamma * (kl.sum() - capacity).abs()

        if self.time_to_log(loss):
            values = {"loss": loss, "reconstruction": reconstruction, "kl": kl.sum()}
            values |= {f"kl/z{i + 1}": value for i, value in enumerate(kl)}
            self.log_dict({f"train/{name}": value for name, value in values.items()})
            self.log("train/capacity", capacity)
        return loss

    def terms(self, images: Tensor, seed: int, patches: int | None = None) -> tuple[Tensor, Tensor]:
        """The cross-entropy of one draw from the posterior, and each latent's KL."""
        generator = torch.Generator(self.device).manual_seed(seed % 2**32)
        mean, log_variance = self.vae.encode(images)
        noise = torch.randn(mean.shape, generator=generator, device=self.device)
        z = mean + noise * (log_variance / 2).exp()
        reconstruction = self.vae.reconstruction(z, images, patches, generator)
        return reconstruction, kl_to_prior(mean, log_variance)

    def validation_step(self, images: Tensor, batch_idx: int) -> None:
        """Log the cross-entropy over all pixels, and save some images above their decodings."""
        self.log("watched/reconstruction", self.terms(images, self.seed)[0], batch_size=len(images))
        if isinstance(self.logger, History):
            png = io.BytesIO()
            to_pil_image(self.reconstructions(images[:SHOWN])).save(png, "png")
            self.logger.log_image("reconstructions", png.getvalue(), self.global_step)

    def configure_optimizers(self) -> OptimizerLRScheduler:
        rate = self.recipe.learning_rate
        if self.recipe.optimizer == "muon":
            optimizer: torch.optim.Optimizer = Muon(self.parameters(), rate)
        else:
            optimizer = torch.optim.Adam(self.parameters(), rate, fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, self.recipe.rate_factor)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def on_after_backward(self) -> None:
        if self.recipe.clip:
            torch.nn.utils.clip_grad_norm_(self.parameters(), self.recipe.clip, foreach=True)

    def weights_sha256(self) -> str:
        """A checksum that tells this VAE from any other."""
        tensors = self.state_dict().values()
        return hashlib.sha256(b"".join(t.cpu().numpy().tobytes() for t in tensors)).hexdigest()

    @torch.no_grad()
    def posterior(self, bits: Bits) -> tuple[Floats, Floats]:
        """The means and variances (N, latents) of any number of packed images."""
        result = torch.empty(2, len(bits), self.recipe.latents, dtype=torch.float64)
        for rows, out in zip(
            torch.from_numpy(bits).split(CHUNK), result.split(CHUNK, 1), strict=True
        ):
            out.copy_(torch.stack(self.vae.encode(unpack(rows.to(self.device)))))
        return result[0].numpy(), np.exp(result[1].numpy())

    @torch.no_grad()
    def decode(self, z: Tensor) -> Tensor:
        """Latents (..., latents) -> each pixel's probability (..., 64, 64)."""
        log_odds = self.vae.decode(z.flatten(0, -2).float().to(self.device))
        return log_odds.sigmoid().view(*z.shape[:-1], *log_odds.shape[2:])

    @torch.no_grad()
    def reconstructions(self, images: Tensor) -> Tensor:
        """A picture of the images above the decodings of their posterior means."""
        return image_grid(torch.stack([images[:, 0], self.decode(self.vae.encode(images)[0])]))
