"""Fitted models on disk: tensors and primitives only, so loading runs no stored code."""

import io
import zipfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch

from rulesplit.errors import RuleSplitError
from rulesplit.files import write_atomically
from rulesplit.training.beta_vae import BetaVAE
from rulesplit.training.ensemble import Ensemble, MemberFactory
from rulesplit.training.masked import MaskedEnsemble
from rulesplit.training.migration import migrate_checkpoint

FORMAT = 3
KINDS = {"ensemble": "an ensemble", "vae": "a VAE", "progress": "training in progress"}


def save_ensemble(ensemble: Ensemble, path: Path) -> None:
    """Write the weights and settings, in a file that `load_from_checkpoint` also reads."""
    _save(path, "ensemble", ensemble, **ensemble.description)


def load_ensemble(path: str | Path, member: MemberFactory | None = None) -> Ensemble:
    """Read any method's members, for prediction. They take rows in the shape of the training rows.

    Args:
        path: a run's `last.ckpt` or `normal.ckpt`, or a file that `ModelCheckpoint` wrote.
        member: a function that makes your own module, if the members are such.
    """
    saved = read_checkpoint(Path(path), "ensemble")
    if saved.get("custom_member") and member is None:
        raise RuleSplitError(
            f"{path} holds custom modules: pass member=, a function that makes one"
        )
    if saved.get("custom_forward"):  # a name in a file is never imported
        raise RuleSplitError(f"{path} needs its own class: {saved['method']}.load_from_checkpoint")
    return restore_ensemble(saved, member)


def restore_ensemble(saved: dict[str, Any], member: MemberFactory | None = None) -> Ensemble:
    """The ensemble that the content of a checkpoint describes."""
    saved, state = migrate_checkpoint(saved), saved["state_dict"]
    if saved.get("table"):
        ensemble: Ensemble = MaskedEnsemble(saved["recipe"]["width"], state)
    else:
        ensemble = Ensemble(**saved["architecture"], member=member)
    ensemble.hparams.update(saved.get("hyper_parameters", {}))
    ours = "members.", "box.", "target.", "spread"  # a method may have further weights
    try:
        ensemble.load_state_dict({name: state[name] for name in state if name.startswith(ours)})
    except RuntimeError as error:
        raise RuleSplitError("the stored weights do not fit this kind of member") from error
    return ensemble.eval()


def save_vae(vae: BetaVAE, path: Path) -> None:
    """Write the encoder, the decoder and the settings."""
    _save(path, "vae", vae)


def load_vae(path: str | Path) -> BetaVAE:
    """Read a VAE, frozen and in evaluation mode."""
    saved = read_checkpoint(Path(path), "vae")
    try:
        vae = BetaVAE(**migrate_checkpoint(saved)["hyper_parameters"])
        vae.load_state_dict(saved["state_dict"])
    except (KeyError, TypeError, RuntimeError) as error:
        raise RuleSplitError(f"{path} is damaged: its weights do not fit its settings") from error
    if not all(weights.isfinite().all() for weights in vae.parameters()):
        raise RuleSplitError(f"{path} is damaged: its weights hold NaN or infinity")
    return vae.requires_grad_(False).eval()


def _save(path: Path, kind: str, model: pl.LightningModule, **more: Any) -> None:
    content = {
        "method": f"{type(model).__module__}.{type(model).__qualname__}",
        "pytorch-lightning_version": version("pytorch-lightning"),
        "hyper_parameters": dict(model.hparams),
        "state_dict": model.state_dict(),
    }
    write_checkpoint(path, kind, content | more)


def write_checkpoint(path: Path, kind: str, content: dict[str, Any]) -> None:
    """Write tensors and primitives atomically, marked with their format and kind."""
    buffer = io.BytesIO()
    torch.save({"format": FORMAT, "kind": kind, **content}, buffer)
    write_atomically(path, buffer.getvalue())


def read_checkpoint(path: Path, kind: str) -> dict[str, Any]:
    """Read a checkpoint of this kind onto the CPU."""
    try:
        # torch.load checks no CRC, and would take flipped bits for weights.
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():
                raise zipfile.BadZipFile
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except (FileNotFoundError, PermissionError, IsADirectoryError):
        raise
    except Exception as error:  # torch raises many kinds, depending on the bytes
        raise RuleSplitError(f"{path} is damaged, or is not a rulesplit checkpoint") from error
    if not isinstance(saved, dict) or "format" not in saved:
        raise RuleSplitError(f"{path} is not a rulesplit checkpoint of {KINDS[kind]}")
    if (written := saved["format"]) not in range(1, FORMAT + 1):
        raise RuleSplitError(f"{path} has format {written}; this version reads up to {FORMAT}")
    found = saved.get("kind", "ensemble")
    if found != kind and not (kind == "ensemble" and "architecture" in saved):
        raise RuleSplitError(f"{path} holds {KINDS.get(found, repr(found))}, not {KINDS[kind]}")
    return saved
