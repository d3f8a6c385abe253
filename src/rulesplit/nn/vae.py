"""Variational autoencoders for 64 × 64 binary images, which are shaped (B, 1, 64, 64)."""

from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

SIDE = 64
PATCH = 4
GRID = SIDE // PATCH
SLACK_VARIANCE = 0.7  # the paper's: a latent whose posterior is this wide says next to nothing
NETWORKS = ("broadcast", "paper")

Layer = TypeVar("Layer", nn.Linear, nn.Conv2d)


class VAE(nn.Module):
    """An encoder to a diagonal Gaussian, and a decoder to each pixel's log-odds.

    >>> vae = VAE("broadcast", latents=10)
    >>> mean, log_variance = vae.encode(torch.zeros(2, 1, 64, 64))
    >>> tuple(mean.shape), tuple(vae.decode(mean).shape)
    ((2, 10), (2, 1, 64, 64))
    """

    def __init__(self, network: str, latents: int) -> None:
        super().__init__()
        paper = network == "paper"
        self.encoder = _paper_encoder(latents) if paper else _moment_encoder(latents)
        self.decoder = _paper_decoder(latents) if paper else BroadcastDecoder(latents)
        # Turning or scaling the latents needs the encoder and the decoder to change in step, which
        # gradient descent does very slowly. A matrix that one applies and the other undoes does it
        # in a single parameter, and lets the diagonal posterior find its axes.
        self.basis = None if paper else nn.Parameter(torch.eye(latents))
        self.to(memory_format=torch.channels_last)

    def encode(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The posterior's mean and log-variance, each (B, latents)."""
        mean, log_variance = self.encoder(images).chunk(2, dim=1)
        return mean if self.basis is None else mean @ self.basis, log_variance

    def decode(self, z: Tensor) -> Tensor:
        """Latents (B, latents) -> each pixel's log-odds."""
        log_odds: Tensor = self.decoder(self._undo_basis(z))
        return log_odds

    def reconstruction(
        self,
        z: Tensor,
        images: Tensor,
        patches: int | None = None,
        offsets: Tensor | None = None,
    ) -> Tensor:
        """Bernoulli cross-entropy in nats, summed over pixels and averaged over the batch.

        With `patches`, a broadcast decoder gives an unbiased estimate from that many an image.
        `offsets` (B, 1) are the uniform draws that choose them.
        """
        if patches and isinstance(self.decoder, BroadcastDecoder):
            offsets = torch.rand_like(z[:, :1]) if offsets is None else offsets
            return self.decoder.estimate(self._undo_basis(z), images, patches, offsets)
        return F.binary_cross_entropy_with_logits(self.decode(z), images, reduction="sum") / len(z)

    def _undo_basis(self, z: Tensor) -> Tensor:
        # inv would stop to ask a GPU whether the matrix is singular.
        return z if self.basis is None else z @ torch.linalg.inv_ex(self.basis).inverse


def kl_to_prior(mean: Tensor, log_variance: Tensor) -> Tensor:
    """KL(N(μ, σ²) ‖ N(0, 1)) = (μ² + σ² − ln σ² − 1) / 2 for each latent, as a mean over rows."""
    return (mean.square() + log_variance.exp() - log_variance - 1).mean(0) / 2


class BroadcastDecoder(nn.Module):
    """One small network draws any 4 × 4 patch, from the latents and the patch's coordinates.

    After the spatial broadcast decoder of Watters et al. (2019). Moving a sprite is then an
    addition in the first layer, so its position comes out linear in the latents.
    """

    places: Tensor

    def __init__(self, latents: int, width: int = 64) -> None:
        super().__init__()
        self.register_buffer("places", 3 * _coordinates(GRID), persistent=False)
        self.from_latents = _he(nn.Linear(latents, width), 0.5)
        self.from_place = _he(nn.Linear(2, width), 0.7)
        nn.init.normal_(self.from_place.bias)  # spreads the units' edges over the image
        last = _he(nn.Linear(width, PATCH**2), 0.1)
        nn.init.constant_(last.bias, -3.1)  # the log-odds of a white pixel
        self.draw = nn.Sequential(*_rectified(*(_he(nn.Linear(width, width)) for _ in range(3))))
        self.draw.append(last)

    def forward(self, z: Tensor) -> Tensor:
        patches = self._patches(z, self.places).view(-1, GRID, GRID, PATCH, PATCH)
        return patches.transpose(2, 3).reshape(-1, 1, SIDE, SIDE)

    def estimate(self, z: Tensor, images: Tensor, count: int, offsets: Tensor) -> Tensor:
        """The cross-entropy of the whole images, estimated from `count` patches of each.

        Nearly all patches are black and easy. Those on or beside ink are drawn more often, by
        systematic sampling, and each patch's loss is divided by how often it is expected.
        """
        patches = images.view(-1, GRID, PATCH, GRID, PATCH).transpose(2, 3).flatten(3).flatten(1, 2)
        ink = patches.amax(2).view(-1, 1, GRID, GRID)
        chance = F.normalize((ink + F.max_pool2d(ink, 3, 1, 1) / 2 + 0.05).flatten(1), p=1)
        marks = (torch.arange(count, device=z.device) + offsets) / count
        drawn = torch.searchsorted(chance.cumsum(1), marks).clamp_(max=GRID**2 - 1)  # (B, count)

        log_odds = self._patches(z, self.places[drawn])
        truth = patches.take_along_dim(drawn[..., None], dim=1)
        loss = F.binary_cross_entropy_with_logits(log_odds, truth, reduction="none").sum(2)
        return (loss / chance.gather(1, drawn)).mean()

    def _patches(self, z: Tensor, places: Tensor) -> Tensor:
        log_odds: Tensor = self.draw(
            (self.from_latents(z)[:, None] + self.from_place(places)).relu_()
        )
        return log_odds  # (B, patches, 16)


class _Moments(nn.Module):
    """Each channel's sum over the image, and its sums weighted by x and by y: (B, 3C).

    The first do not change as a sprite moves, so a shape is learned once for all places.
    """

    weights: Tensor

    def __init__(self, side: int) -> None:
        super().__init__()
        weights = torch.cat([torch.ones(1, side**2), 2 * _coordinates(side).T]) / side
        self.register_buffer("weights", weights, persistent=False)

    def forward(self, maps: Tensor) -> Tensor:
        return (self.weights @ maps.permute(0, 2, 3, 1).flatten(1, 2)).flatten(1)


def _moment_encoder(latents: int) -> nn.Module:
    convolutions = nn.Conv2d(1, 16, 4, 4), nn.Conv2d(16, 32, 4, 2, 1), nn.Conv2d(32, 48, 3, 1, 1)
    return nn.Sequential(
        *_rectified(*map(_he, convolutions)),
        _Moments(8),
        *_rectified(_he(nn.Linear(3 * 48, 128)), _he(nn.Linear(128, 128))),
        _he(nn.Linear(128, 2 * latents), 0.1),
    )


def _paper_encoder(latents: int) -> nn.Module:
    return nn.Sequential(
        *_rectified(*(nn.Conv2d(channels, 32, 4, 2, 1) for channels in (1, 32, 32, 32))),
        nn.Flatten(),
        *_rectified(nn.Linear(512, 256), nn.Linear(256, 256)),
        nn.Linear(256, 2 * latents),
    )


def _paper_decoder(latents: int) -> nn.Module:
    return nn.Sequential(
        *_rectified(nn.Linear(latents, 256), nn.Linear(256, 512)),
        nn.Unflatten(1, (32, 4, 4)),
        *_rectified(*(nn.ConvTranspose2d(32, 32, 4, 2, 1) for _ in range(3))),
        nn.ConvTranspose2d(32, 1, 4, 2, 1),
    )


def _rectified(*layers: nn.Module) -> list[nn.Module]:
    return [module for layer in layers for module in (layer, nn.ReLU(inplace=True))]


def _he(layer: Layer, gain: float = 1.0) -> Layer:
    """He's normal weights times `gain`, and zero biases."""
    nn.init.normal_(layer.weight, std=gain * (2 / layer.weight[0].numel()) ** 0.5)
    assert layer.bias is not None
    nn.init.zeros_(layer.bias)
    return layer


def _coordinates(side: int) -> Tensor:
    """The (x, y) in [−1, 1]² of each cell of a square grid, line by line: (side², 2)."""
    axis = torch.linspace(-1, 1, side)
    return torch.cartesian_prod(axis, axis).flip(1)
