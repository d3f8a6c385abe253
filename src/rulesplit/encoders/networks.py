"""timm and Hugging Face models, as functions from a batch to its features."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from inspect import signature
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from rulesplit.encoders.hub import ModelFiles
from rulesplit.errors import RuleSplitError

MOST_TOKENS = 256  # of a text. The rest is not read


class ImageTrunk(nn.Module):
    """RGB images (B, 3, H, W) from 0 to 1 -> features (B, D), with the model's own normalisation.

    It stays in evaluation mode. So fine-tuning starts from the frozen features, and batch
    normalisation never mixes the rows' input gradients.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, files: ModelFiles) -> None:
        super().__init__()
        self.files = files
        with _loading(files, "images"):
            if files.is_timm:
                import timm

                place = f"local-dir:{files.folder}"
                model = timm.create_model(place, pretrained=True, num_classes=0)
                mean, std = (files.config["pretrained_cfg"][key] for key in ("mean", "std"))
            else:
                from transformers import AutoImageProcessor

                model = _transformer(files, "vision_model", "pixel_values")
                scaling = AutoImageProcessor.from_pretrained(files.folder, trust_remote_code=False)
                mean, std = scaling.image_mean or (0, 0, 0), scaling.image_std or (1, 1, 1)
        self.model = model.eval().to(memory_format=torch.channels_last)
        for name, values in {"mean": mean, "std": std}.items():
            self.register_buffer(name, torch.tensor(values).view(-1, 1, 1), persistent=False)
        any_size = "interpolate_pos_encoding" in signature(model.forward).parameters
        self.options = {"interpolate_pos_encoding": True} if any_size else {}

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    def forward(self, images: Tensor) -> Tensor:
        x = ((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last)
        with _loading(self.files, f"images of {x.shape[2]} × {x.shape[3]} pixels"):
            if self.files.is_timm:
                return torch.as_tensor(self.model(x))
            hidden: Tensor = self.model(pixel_values=x, **self.options).last_hidden_state
        # A model's own pooler may never have been trained.
        return hidden.mean((2, 3) if hidden.ndim == 4 else 1)


def image_network(files: ModelFiles, device: str) -> Callable[[Sequence[Any]], Tensor]:
    """Load a model as a function from arrays of bytes (H, W, 3), all one size, to features."""
    trunk = ImageTrunk(files).to(device)
    return lambda images: trunk(torch.from_numpy(np.stack(images)).to(device).movedim(3, 1) / 255)


def text_network(files: ModelFiles, device: str) -> Callable[[Sequence[str]], Tensor]:
    """Load a model as a function from a batch of texts to their mean-pooled token embeddings."""
    with _loading(files, "texts"):
        from transformers import AutoTokenizer

        model = _transformer(files, "text_model", "input_ids").eval().to(device)
        tokenizer = AutoTokenizer.from_pretrained(files.folder, trust_remote_code=False)
        # Without its files, transformers makes a tokenizer to which every word is unknown.
        if len(tokenizer) - len(tokenizer.all_special_ids) < model.config.vocab_size / 4:
            raise ValueError("its tokenizer's files are missing, or belong to another model")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    limit = min(MOST_TOKENS, tokenizer.model_max_length)

    def encode(texts: Sequence[str]) -> Tensor:
        starts = [text[: 20 * limit] or tokenizer.pad_token for text in texts]
        tokens = tokenizer(
            starts, padding=True, truncation=True, max_length=limit, return_tensors="pt"
        )
        mask = tokens["attention_mask"].to(device)
        hidden = model(input_ids=tokens["input_ids"].to(device), attention_mask=mask)
        pooled: Tensor = (hidden.last_hidden_state * mask[..., None]).sum(1)
        return pooled.div(mask.sum(1, keepdim=True).clamp(min=1))

    return encode


def _transformer(files: ModelFiles, tower: str, main_input: str) -> Any:
    import transformers

    if files.is_timm:
        raise ValueError("it is a model of images")
    transformers.logging.set_verbosity_error()  # it would list the head that we leave out
    transformers.logging.disable_progress_bar()
    model = transformers.AutoModel.from_pretrained(
        files.folder, use_safetensors=True, trust_remote_code=False, dtype=torch.float32
    )
    model = model.get_encoder() if model.config.is_encoder_decoder else getattr(model, tower, model)
    if main_input not in signature(model.forward).parameters:
        raise ValueError(f"it takes no {main_input}")
    return model


@contextmanager
def _loading(files: ModelFiles, what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each library, and each model, has its own kinds
        cause = (str(error).strip() or repr(error)).splitlines()[0]
        raise RuleSplitError(f"the encoder {files.name} cannot encode {what}: {cause}") from error
