"""The β-VAE with the capacity loss of Burgess et al. (2018, arXiv 1804.03599)."""

import hashlib
import io
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torchvision.transforms.functional import to_pil_image
from torchvision.utils import make_grid

from rulesplit.arrays import Floats
from rulesplit.data.images import unpack
from rulesplit.data.sprites import Bits
from rulesplit.errors import RuleSplitError, require_choice, require_count, require_number
from rulesplit.nn.vae import NETWORKS, VAE, kl_to_prior
from rulesplit.seeds import derive_seed
from rulesplit.training.history import History
from rulesplit.training.scheduled import MakeOptimizer, ScheduledModule

CHUNK = 256  # images encoded at a time
SHOWN = 12  # sample reconstructions


class Draw(NamedTuple):
    """All that a step reads, random numbers included, so that it can be captured."""

    images: Tensor  # (B, 1, 64, 64)
    noise: Tensor  # (B, latents)
    offsets: Tensor | None  # (B, 1), which choose the patches
    capacity: float


class BetaVAE(ScheduledModule):
    """Learns latents from images (B, 1, 64, 64). Its weights and noise follow from `seed`.

    docs/dsprites.md describes the settings. The defaults are `recipe=fast`.
    """

    def __init__(
        self,
        network: str = "broadcast",
        latents: int = 10,
        gamma: float = 1.0,
        capacity: float = 20.0,
        capacity_steps: int = 100,
        patches: int | None = 48,
        steps: int = 40_000,
        optimizer: str | MakeOptimizer = "muon",
        learning_rate: float = 3e-3,
        schedule: str = "trapezoid",
        clip: float | None = 300.0,
        seed: int = 0,
    ) -> None:
        super().__init__(steps, learning_rate, schedule, optimizer)
        require_choice("network", network, NETWORKS)
        self.latents, self.seed = require_count("latents", latents), seed
        self.gamma = require_number("gamma", gamma)
        self.capacity = require_number("capacity", capacity)
        self.capacity_steps = require_count("capacity_steps", capacity_steps)
        self.patches = None if patches is None else require_count("patches", patches)
        self.clip = None if clip is None else require_number("clip", clip, positive=True)
        if patches and network != "broadcast":
            raise RuleSplitError("patches needs network=broadcast; or set it to null")
        self._noise_seed = derive_seed(seed, "vae noise")
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(derive_seed(seed, "vae weights"))
            self.vae = VAE(network, latents)

    def batch(self, images: Tensor, seed: int, step: int = 0) -> Draw:
        """The images with their random numbers, and the capacity at this step."""
        generator = torch.Generator(images.device).manual_seed(seed % 2**32)
        noise = torch.randn(len(images), self.latents, generator=generator, device=images.device)
        offsets = None
        if self.patches:
            offsets = torch.rand(len(images), 1, generator=generator, device=images.device)
        return Draw(images, noise, offsets, self.capacity * min(1, step / self.capacity_steps))

    def transfer_batch_to_device(self, batch: Any, device: Any, dataloader_idx: int) -> Draw:
        images, step = unpack(batch[0].to(device)), self.global_step
        seed = self._noise_seed + step if self.trainer.training else self.seed
        return self.batch(images, seed, step)

    def training_step(self, batch: Draw, batch_idx: int) -> dict[str, object]:
        """Cross-entropy + γ·|KL − C|, with both averaged over the batch first."""
        reconstruction, each = self.terms(batch, self.patches)
        kl, capacity = each.sum(), batch.capacity
        loss = reconstruction + self.gamma * (kl - capacity).abs()
        terms = {"loss": loss, "reconstruction": reconstruction, "kl": kl, "capacity": capacity}
        return terms | {f"kl/z{i + 1}": value for i, value in enumerate(each.detach())}

    def terms(self, batch: Draw, patches: int | None = None) -> tuple[Tensor, Tensor]:
        """The cross-entropy of one draw from the posterior, and each latent's KL."""
        mean, log_variance = self.vae.encode(batch.images)
        z = mean + batch.noise * (log_variance / 2).exp()
        reconstruction = self.vae.reconstruction(z, batch.images, patches, batch.offsets)
        return reconstruction, kl_to_prior(mean, log_variance)

    def validation_step(self, batch: Draw, batch_idx: int) -> None:
        """Log the cross-entropy over all pixels, and save some images above their decodings."""
        self.record({"watched/reconstruction": self.terms(batch)[0]})
        if isinstance(self.logger, History):
            png = io.BytesIO()
            to_pil_image(self.reconstructions(batch.images[:SHOWN])).save(png, "png")
            self.logger.log_image("reconstructions", png.getvalue(), self.global_step)

    def on_before_optimizer_step(self, optimizer: Any) -> None:
        """Clip the gradients, which under mixed precision are unscaled only now."""
        if self.clip:
            torch.nn.utils.clip_grad_norm_(self.parameters(), self.clip, foreach=True)

    def weights_sha256(self) -> str:
        """A checksum that tells this VAE from any other."""
        tensors = self.state_dict().values()
        return hashlib.sha256(b"".join(t.cpu().numpy().tobytes() for t in tensors)).hexdigest()

    @torch.no_grad()
    def posterior(self, bits: Bits) -> tuple[Floats, Floats]:
        """The means and variances (N, latents) of any number of packed images."""
        result = torch.empty(2, len(bits), self.latents, dtype=torch.float64)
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


def image_grid(images: Tensor) -> Tensor:
    """(rows, columns, H, W) in [0, 1] -> one grey uint8 picture on the CPU, with lines between."""
    grid: Tensor = make_grid(images.flatten(0, 1)[:, None], nrow=images.shape[1], pad_value=0.5)
    return grid[0].mul(255).round().to("cpu", torch.uint8)
