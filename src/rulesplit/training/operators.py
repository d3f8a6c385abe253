"""Recording the operators of a step, to tell without a GPU whether a CUDA graph could replay it."""

from pathlib import Path
from traceback import walk_stack
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

_READS_BACK = {"_local_scalar_dense", "equal", "nonzero", "masked_select", "_linalg_check_errors"}


class Recording(TorchDispatchMode):
    """Notes each operator that runs inside it, with its tensors' shapes and its plain arguments.

    A graph replays exactly those. So it is right for any step whose recording is the same.

    >>> x = torch.ones(3)
    >>> with Recording() as early:
    ...     _ = x * 0.1
    >>> with Recording() as late:
    ...     _ = x * 0.9
    >>> late.obstacle(early)
    'a Python number or branch changes between steps, at mul'
    """

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[tuple[str, str]] = []
        self.lines: list[str] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.namespace == "aten":
            name, arguments = func.overloadpacket.__name__, tree_leaves((args, kwargs))
            if name == "index" and any(_is_mask(each) for each in arguments[1:]):
                name = "masked_select"
            if name == "lift_fresh":  # a new tensor of Python numbers
                arguments = args[0].flatten().tolist()
            plain = [each.shape if isinstance(each, Tensor) else each for each in arguments]
            self.calls.append((name, repr(plain)))  # as text, in which NaN equals NaN
            self.lines.append(_line_of_the_step())
        return func(*args, **kwargs or {})

    def obstacle(self, earlier: "Recording") -> str:
        """Why a graph of the earlier step would be wrong for this one, or else nothing."""
        for (name, _), line in zip(self.calls, self.lines, strict=True):
            if name in _READS_BACK:
                return f"the step reads a tensor's value back, as `if` or a mask does{line}"
        end = ("the end", "")
        steps = [*self.calls, end], [*earlier.calls, end], [*self.lines, ""]
        for call, before, line in zip(*steps, strict=False):
            if call != before:
                return f"a Python number or branch changes between steps, at {call[0]}{line}"
        return ""


def _line_of_the_step() -> str:
    for frame, line in walk_stack(None):
        if frame.f_code.co_name == "training_step" and not _is_library(frame.f_globals["__name__"]):
            return f" ({Path(frame.f_code.co_filename).name}, line {line})"
    return ""


def _is_library(module: str) -> bool:
    return module.startswith(("rulesplit.", "pytorch_lightning."))


def _is_mask(argument: object) -> bool:
    return isinstance(argument, Tensor) and argument.dtype == torch.bool
