"""Choosing a device, and making CUDA repeatable. torch is imported only when it is needed."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from rulesplit.errors import RuleSplitError, require_choice

DEVICES = "auto", "cpu", "cuda"
_GRANTS = "CUDA_VISIBLE_DEVICES", "SLURM_JOB_GPUS", "SLURM_STEP_GPUS"
_ADVICE = (
    "Install a torch built for this card and driver (https://pytorch.org/get-started/locally), "
    "such as `pip install --force-reinstall torch torchvision --index-url "
    "https://download.pytorch.org/whl/cu126`; or ask for the CPU, with trainer.accelerator=cpu "
    "or --device cpu"
)


def choose_device(wanted: str) -> str:
    """`cpu` or `cuda`. Lightning's own choice could be Apple's MPS, which lacks float64."""
    require_choice("accelerator", wanted, DEVICES)
    if wanted == "cpu":
        return wanted
    import torch

    build = f"torch {torch.__version__} (CUDA {torch.version.cuda or 'absent'})"
    if torch.cuda.is_available():
        try:  # a card that is too old for this build fails only at its first kernel
            torch.ones(1, device="cuda").add_(1).item()
        except (RuntimeError, AssertionError) as error:
            cause = str(error).strip().splitlines()[0]
            raise RuleSplitError(f"{build} cannot use this GPU: {cause}. {_ADVICE}") from error
        return "cuda"
    if wanted == "cuda":
        raise RuleSplitError(f"cuda was asked for, but {build} finds no CUDA device. {_ADVICE}")
    # The first of these that is set decides: an empty CUDA_VISIBLE_DEVICES hides a job's GPUs.
    grant = next((name for name in _GRANTS if name in os.environ), None)
    if grant and os.environ[grant] not in ("", "-1", "NoDevFiles"):
        raise RuleSplitError(f"{grant} gives this job a GPU, but {build} finds none. {_ADVICE}")
    return "cpu"


def device_or_cpu(wanted: str) -> str:
    """Like `choose_device`, but `auto` falls back to the CPU and warns if the GPU is unusable."""
    try:
        return choose_device(wanted)
    except RuleSplitError as error:
        if wanted != "auto":
            raise
        warnings.warn(f"running on the CPU: {error}", stacklevel=1)
        return "cpu"


@contextmanager
def repeatable_convolutions() -> Iterator[None]:
    """Keep cuDNN to algorithms that give the same result each time."""
    from torch.backends import cudnn

    before = cudnn.deterministic, cudnn.benchmark
    cudnn.deterministic, cudnn.benchmark = True, False
    try:
        yield
    finally:
        cudnn.deterministic, cudnn.benchmark = before


@contextmanager
def repeatable_operators(wanted: bool) -> Iterator[None]:
    """Use torch's deterministic operators. One that has no such version warns, and still runs."""
    import torch

    changed = wanted and not torch.are_deterministic_algorithms_enabled()
    if changed:
        torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        if changed:
            torch.use_deterministic_algorithms(False)
