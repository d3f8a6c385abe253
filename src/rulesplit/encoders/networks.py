"""Frozen timm and Hugging Face models, as functions from a batch to its features."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from inspect import signature
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from rulesplit.encoders.hub import ModelFiles
from rulesplit.errors import RuleSplitError

MOST_TOKENS = 256  # of a text. The rest is not read


def image_network(files: ModelFiles, device: str) -> Callable[[Sequence[Image.Image]], Tensor]:
    """Load a model as a function from a batch of images, all of one size, to their features."""
    with _loading(files, "images"):
        if files.is_timm:
            import timm

            model = timm.create_model(f"local-dir:{files.folder}", pretrained=True, num_classes=0)
            mean, std = (files.config["pretrained_cfg"][key] for key in ("mean", "std"))
        else:
            from transformers import AutoImageProcessor

            model = _transformer(files, "vision_model", "pixel_values")
            processor = AutoImageProcessor.from_pretrained(files.folder, trust_remote_code=False)
            mean, std = processor.image_mean or (0, 0, 0), processor.image_std or (1, 1, 1)
    model = model.eval().to(device).to(memory_format=torch.channels_last)
    centre, spread = (255 * torch.tensor(each, device=device) for each in (mean, std))
    any_size = "interpolate_pos_encoding" in signature(model.forward).parameters
    options = {"interpolate_pos_encoding": True} if any_size else {}

    def encode(images: Sequence[Image.Image]) -> Tensor:
        pixels = np.stack([np.asarray(image) for image in images])
        x = ((torch.from_numpy(pixels).to(device) - centre) / spread).permute(0, 3, 1, 2)
        with _loading(files, f"images of {x.shape[2]} × {x.shape[3]} pixels"):
            if files.is_timm:
                return torch.as_tensor(model(x))
            hidden: Tensor = model(pixel_values=x, **options).last_hidden_state
        # A model's own pooler may never have been trained.
        return hidden.mean((2, 3) if hidden.ndim == 4 else 1)

    return encode


def text_network(files: ModelFiles, device: str) -> Callable[[Sequence[str]], Tensor]:
    """Load a model as a function from a batch of texts to their mean-pooled token embeddings."""
    with _loading(files, "texts"):
        from transformers import AutoTokenizer

        model = _transformer(files, "text_model", "input_ids").eval().to(device)
        tokenizer = AutoTokenizer.from_pretrained(files.folder, trust_remote_code=False)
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
