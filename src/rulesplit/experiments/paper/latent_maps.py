"""Decoded pictures of the latent space: the paper's Figures 6 and 9."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from rulesplit.arrays import Flags, Floats
from rulesplit.training.beta_vae import BetaVAE, image_grid
from rulesplit.training.ensemble import Ensemble

FRAMES = 9
STEPS, STEP_SIZE = 80, 0.05  # the authors' walk


def traversals(vae: BetaVAE, means: Floats, active: Flags) -> dict[str, Any]:
    """From the most central of `means`, sweep each active latent over 1-99% of its values."""
    latents = np.flatnonzero(active)
    if not len(latents):
        return {}
    z = np.tile(means[np.square(means).sum(1).argmin()], (len(latents), FRAMES, 1))
    for row, latent in zip(z, latents, strict=True):
        low, high = np.quantile(means[:, latent], [0.01, 0.99])
        row[:, latent] = np.linspace(low, high, FRAMES)
    return {"traversals": image_grid(vae.decode(torch.from_numpy(z))).numpy(), "active": latents}


def uphill_walks(ensemble: Ensemble, start: Floats) -> Tensor:
    """Follow each member's normalised gradient over the active latents: (M, FRAMES, latents)."""
    z = torch.from_numpy(start).repeat(ensemble.n_members, 1)  # member m walks row m
    path = [z]
    for _ in range(STEPS):
        z = z.detach().requires_grad_()
        [gradient] = torch.autograd.grad(ensemble(z).trace(), z)
        z = z.detach() + STEP_SIZE * F.normalize(gradient.where(ensemble.box.varies, 0))
        path.append(z)
    return torch.stack(path[:: STEPS // (FRAMES - 1)], dim=1)
