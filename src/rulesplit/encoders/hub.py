"""Finding a pretrained model's files: in a folder, in Hugging Face's cache, or by a download."""

import hashlib
import json
import re
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from rulesplit.errors import RuleSplitError

_WANTED: dict[str, Any] = {  # no pickles and no code
    "allow_patterns": ["*.json", "*.safetensors", "*.txt", "*.model"],
    "ignore_patterns": ["*/*"],
}


@dataclass(frozen=True)
class ModelFiles:
    """A pretrained model on disk. `revision` is the hub's commit, or a local folder's checksum."""

    name: str
    revision: str
    folder: Path
    config: dict[str, Any]

    @property
    def is_timm(self) -> bool:
        return "pretrained_cfg" in self.config

    @property
    def prefix(self) -> str:
        """What the model expects before each text. The e5 family was trained with one."""
        names = f"{Path(self.name).name} {self.config.get('_name_or_path', '')}"
        return "query: " if re.search(r"\be5-", names) else ""

    def native_size(self) -> tuple[list[int], bool]:
        """Return the model's input [height, width], and whether images must have that size."""
        if self.is_timm:
            config = self.config["pretrained_cfg"]
            return config["input_size"][1:], config.get("fixed_input_size", False)
        side = self.config.get("vision_config", self.config).get("image_size", 224)
        side = side if isinstance(side, int) else side[0]
        return [224 if side > 384 else side] * 2, True  # such as DINOv2, which takes any size


def find_model(name: str, revision: str | None = None, kind: str = "images") -> ModelFiles:
    """Locate the files that a model needs for this `kind` of item, downloading any that lack."""
    if absent := [module for module in ("timm", "transformers") if not find_spec(module)]:
        raise RuleSplitError(
            f"pretrained encoders need {absent[0]}: "
            'in a clone of rulesplit, run pip install ".[encoders]"'
        )
    folder = Path(name).expanduser()
    if local := folder.is_dir():
        name = str(folder := folder.resolve())
    else:
        folder = _from_hub(name := _hub_name(name), revision, kind)
    try:
        config = dict(json.loads((folder / "config.json").read_bytes()))
    except (OSError, ValueError, TypeError):
        raise RuleSplitError(f"{name} has no readable config.json") from None
    if not any(folder.glob("model*.safetensors")):
        raise RuleSplitError(
            f"{name} has no model.safetensors, and pickled weights are never loaded"
        )
    found = _checksum(folder) if local else folder.name
    if local and revision not in (None, found):
        raise RuleSplitError(f"the model in {name} has changed since revision {revision}")
    return ModelFiles(name, found, folder, config)


def _hub_name(name: str) -> str:
    """Translate a timm name, such as resnet18, to its repository on the hub."""
    if "/" in name:
        return name
    import timm

    config = timm.models.get_pretrained_cfg(name) if timm.is_model(name) else None
    return str((config and config.hf_hub_id) or name)


def _is_complete(folder: Path, kind: str) -> bool:
    """Whether a cached snapshot will do. Other programs cache only the files that they use."""
    needed = [["config.json"], ["*.safetensors"]]
    if kind == "texts":
        needed.append(["tokenizer.json", "vocab.*", "*.model"])
    elif (
        config := folder / "config.json"
    ).exists() and b"pretrained_cfg" not in config.read_bytes():
        needed.append(["*processor_config.json"])
    return all(any(any(folder.glob(each)) for each in patterns) for patterns in needed)


def _from_hub(name: str, revision: str | None, kind: str) -> Path:
    from huggingface_hub import snapshot_download

    try:
        folder = Path(snapshot_download(name, revision=revision, local_files_only=True, **_WANTED))
        if _is_complete(folder, kind):
            return folder
    except OSError:
        pass
    except ValueError:
        raise RuleSplitError(f"the encoder {name} is neither a folder nor a model's name") from None
    print(f"Downloading {name} from Hugging Face", file=sys.stderr, flush=True)
    try:
        return Path(snapshot_download(name, revision=revision, **_WANTED))
    except Exception as error:  # of the hub's client, or of the HTTP library under it
        cause = str(error).strip().splitlines()[0].removeprefix("Got: ")
        raise RuleSplitError(
            f"the encoder {name} is no folder here, and could not be downloaded: {cause}"
        ) from error


def _checksum(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(p for pattern in _WANTED["allow_patterns"] for p in folder.glob(pattern)):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:40]
