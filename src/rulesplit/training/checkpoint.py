"""Fitted models on disk: tensors and primitives only, so loading runs no stored code."""

import io
import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from rulesplit.errors import RuleSplitError
from rulesplit.files import write_atomically
from rulesplit.training.beta_vae import BetaVAE, VAERecipe
from rulesplit.training.ensemble import Ensemble, MemberFactory
from rulesplit.training.peers import make_ensemble
from rulesplit.training.recipe import Recipe
from rulesplit.training.tables import TableEnsemble

FORMAT = 1
KINDS = {"ensemble": "an ensemble", "vae": "a VAE", "progress": "training in progress"}


def save_ensemble(ensemble: Ensemble, path: Path) -> None:
    """Write the weights, the box and the recipe."""
    more = {"table": True} if isinstance(ensemble, TableEnsemble) else {}
    custom = ensemble.custom_member
    _save(path, "ensemble", ensemble, n_features=ensemble.n_features, custom_member=custom, **more)


def load_ensemble(path: str | Path, member: MemberFactory | None = None) -> Ensemble:
    """Read an ensemble for prediction. One trained with your own module needs `member` again."""
    saved = read_checkpoint(Path(path), "ensemble")
    if saved.get("custom_member") and member is None:
        raise RuleSplitError(
            f"{path} holds custom modules: pass member=, a function that makes one"
        )
    try:
        return restore_ensemble(saved, member)
    except RuntimeError as error:
        raise RuleSplitError(f"the weights in {path} do not fit this kind of member") from error


def restore_ensemble(saved: dict[str, Any], member: MemberFactory | None = None) -> Ensemble:
    """The ensemble that the content of a checkpoint describes."""
    recipe = Recipe(**saved["recipe"])
    if saved.get("table"):
        ensemble: Ensemble = TableEnsemble(recipe, saved["state_dict"])
    else:
        ensemble = make_ensemble(recipe, saved["n_features"], saved["seed"], member)
    ensemble.load_state_dict(saved["state_dict"])
    return ensemble.eval()


def save_vae(vae: BetaVAE, path: Path) -> None:
    """Write the encoder, the decoder and the recipe."""
    _save(path, "vae", vae)


def load_vae(path: str | Path) -> BetaVAE:
    """Read a VAE, frozen and in evaluation mode."""
    saved = read_checkpoint(Path(path), "vae")
    try:
        vae = BetaVAE(VAERecipe(**saved["recipe"]), saved["seed"])
        vae.load_state_dict(saved["state_dict"])
    except (KeyError, TypeError, RuntimeError) as error:
        raise RuleSplitError(f"{path} is damaged: its weights do not fit its recipe") from error
    if not all(weights.isfinite().all() for weights in vae.parameters()):
        raise RuleSplitError(f"{path} is damaged: its weights hold NaN or infinity")
    return vae.requires_grad_(False).eval()


def _save(path: Path, kind: str, model: Ensemble | BetaVAE, **more: Any) -> None:
    fields = {"recipe": asdict(model.recipe), **more, "seed": model.seed}
    write_checkpoint(path, kind, {**fields, "state_dict": model.state_dict()})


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
    if saved["format"] != FORMAT:
        raise RuleSplitError(f"{path} has format {saved['format']}; this version reads {FORMAT}")
    if (found := saved.get("kind", "ensemble")) != kind:
        raise RuleSplitError(f"{path} holds {KINDS.get(found, repr(found))}, not {KINDS[kind]}")
    return saved
