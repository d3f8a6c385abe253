"""`experiment=dsprites_vae`: train the β-VAE on every sprite, without labels, and measure it."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.metrics import mutual_info_score

from rulesplit.arrays import Floats
from rulesplit.data.images import ImagesDataModule, unpack
from rulesplit.data.sprites import FACTORS, classes_of
from rulesplit.experiments.folder import CHECKPOINT, MAPS, save_arrays
from rulesplit.experiments.paper.latent_maps import traversals
from rulesplit.nn.vae import SLACK_VARIANCE, kl_to_prior
from rulesplit.seeds import derive_seed
from rulesplit.training.beta_vae import CHUNK, SHOWN, BetaVAE
from rulesplit.training.checkpoint import save_vae
from rulesplit.training.runtime import Runtime

SCORED, DECODED = 20_000, 2048  # images behind the latents' measures, and the reconstruction's


@dataclass(frozen=True)
class PretrainingRun:
    """Trains the VAE and scores its latents. The true factors are used only for that score."""

    data: ImagesDataModule
    model: BetaVAE
    runtime: Runtime
    seed: int

    @property
    def inputs(self) -> dict[str, str]:
        return {"images": self.data.source["images_sha256"]}

    def run(self, folder: Path) -> dict[str, Any]:
        """Write the checkpoint and the pictures into `folder`, and return the metrics."""
        started, vae = time.process_time(), self.model
        earlier = self.runtime.fit(vae, self.data, "vae")
        cpu_seconds = earlier + time.process_time() - started
        save_vae(vae.cpu().eval(), folder / CHECKPOINT)
        return {
            **self._measure(vae, folder),
            "source": self.data.source,
            "steps": vae.steps,
            "train_cpu_seconds": cpu_seconds,
        }

    @torch.no_grad()
    def _measure(self, vae: BetaVAE, folder: Path) -> dict[str, Any]:
        rng = np.random.default_rng(derive_seed(self.seed, "scored images"))
        rows = rng.choice(len(self.data.bits), SCORED, replace=False)
        mean, variance = vae.posterior(self.data.bits[rows])
        kl = kl_to_prior(torch.from_numpy(mean), torch.from_numpy(variance).log())
        chunks = torch.from_numpy(self.data.bits[rows[:DECODED]]).split(CHUNK)
        draws = (vae.batch(unpack(bits), seed) for seed, bits in enumerate(chunks))
        losses = torch.stack([vae.terms(draw)[0] for draw in draws])
        vae.require_finite(losses.sum() + kl.sum(), vae.steps)
        active = variance.mean(0) <= SLACK_VARIANCE
        information = factor_information(mean, classes_of(rows)[:, 1:])  # colour never varies

        pictures = traversals(vae, mean, active)
        pictures["reconstructions"] = vae.reconstructions(unpack(chunks[0][:SHOWN])).numpy()
        save_arrays(folder / MAPS, pictures)
        measures = {"reconstruction": float(losses.mean()), "kl": float(kl.sum())}
        measures |= {"mig": information_gap(information), "active_latents": int(active.sum())}
        return {
            "measures": {"vae": measures},
            "latents": {"kl": kl.tolist(), "variance": variance.mean(0).tolist()},
            "information": dict(zip(list(FACTORS)[1:], information.tolist(), strict=True)),
        }


def factor_information(latents: Floats, factors: NDArray[np.int64], bins: int = 20) -> Floats:
    """I(z; v) / H(v) for each factor v (N, K) and latent z (N, L), cut into equal bins: (K, L)."""
    binned = [np.digitize(z, np.histogram_bin_edges(z, bins)[1:-1]) for z in latents.T]
    return np.array(
        [[mutual_info_score(v, z) / mutual_info_score(v, v) for z in binned] for v in factors.T]
    )


def information_gap(information: Floats) -> float:
    """MIG (Chen et al. 2018): the best latent's lead over the second, as a mean over factors.

    >>> information_gap(np.array([[1.0, 0.0, 0.0], [0.25, 0.75, 0.0]]))
    0.75
    """
    ranked = np.sort(np.pad(information, [(0, 0), (1, 0)]))  # a lone latent leads a zero
    return float(np.mean(ranked[:, -1] - ranked[:, -2]))
