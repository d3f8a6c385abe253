"""Fitted ensembles on disk: tensors and primitives only, so loading runs no stored code."""

import io
from dataclasses import asdict
from pathlib import Path

import torch

from rulesplit.errors import RuleSplitError
from rulesplit.files import write_atomically
from rulesplit.nn.members import ModuleMembers
from rulesplit.training.ensemble import Ensemble, MemberFactory
from rulesplit.training.recipe import Recipe

FORMAT = 1


def save_ensemble(ensemble: Ensemble, path: Path) -> None:
    """Write the weights, the box and the recipe."""
    checkpoint = {
        "format": FORMAT,
        "recipe": asdict(ensemble.recipe),
        "n_features": ensemble.n_features,
        "seed": ensemble.seed,
        "custom_member": isinstance(ensemble.members, ModuleMembers),
        "state_dict": ensemble.state_dict(),
    }
    buffer = io.BytesIO()
    torch.save(checkpoint, buffer)
    write_atomically(path, buffer.getvalue())


def load_ensemble(path: str | Path, member: MemberFactory | None = None) -> Ensemble:
    """Read an ensemble for prediction. One trained with your own module needs `member` again."""
    content = io.BytesIO(Path(path).read_bytes())
    try:
        saved = torch.load(content, map_location="cpu", weights_only=True)
    except Exception as error:  # torch raises many kinds, depending on the bytes
        raise RuleSplitError(f"{path} is damaged, or is not a rulesplit checkpoint") from error
    if not isinstance(saved, dict) or "format" not in saved:
        raise RuleSplitError(f"{path} is not a rulesplit checkpoint")
    if saved["format"] != FORMAT:
        raise RuleSplitError(f"{path} has format {saved['format']}; this version reads {FORMAT}")
    if saved["custom_member"] and member is None:
        raise RuleSplitError(
            f"{path} holds custom modules: pass member=, a function that makes one"
        )
    ensemble = Ensemble(Recipe(**saved["recipe"]), saved["n_features"], saved["seed"], member)
    try:
        ensemble.load_state_dict(saved["state_dict"])
    except RuntimeError as error:
        raise RuleSplitError(f"the weights in {path} do not fit this kind of member") from error
    return ensemble.eval()
