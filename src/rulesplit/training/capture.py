"""A Lightning strategy that replays a whole training step as one CUDA graph.

A step is hundreds of tiny kernels, and nearly all of its time goes on launching them. A graph
launches them at once, but keeps every Python number and branch as it was when captured. So here
the numbers in a batch reach the step as tensors, and each layout of batch has its own graph.
"""

import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property, partial
from typing import Any

import torch
from pytorch_lightning.strategies import SingleDeviceStrategy
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_unflatten

from rulesplit.training.operators import Recording
from rulesplit.training.step import Terms

WARM_UP = 3  # real steps before a capture, which create the optimiser's state and any workspaces


def say_eager(reason: str) -> None:
    print(f"The step is not captured as a CUDA graph: {reason}.", file=sys.stderr, flush=True)


class _Graph:
    """The step for one layout of batch, with the lasting tensors from which it reads its inputs."""

    def __init__(self, values: list[Any], device: torch.device) -> None:
        def lasting(value: Any) -> Any:
            if type(value) in (int, float):
                return torch.tensor(value, device=device)
            return value.clone() if isinstance(value, Tensor) else value

        self.inputs, self.values = [lasting(value) for value in values], values
        self.recordings: list[Recording] = []
        self.replay: Callable[[], Terms] | None = None

    def load(self, values: list[Any]) -> None:
        for lasting, new, old in zip(self.inputs, values, self.values, strict=True):
            if isinstance(new, Tensor):
                if new.numel():
                    lasting.copy_(new)
            elif new != old:
                lasting.fill_(new)
        self.values = values


class CapturedStep(SingleDeviceStrategy):
    """Runs the forward pass, the backward pass and the optimiser inside `training_step`.

    On the CPU there are no graphs, and it calls the step again on the same lasting tensors.

    Args:
        check: whether to record the first steps, and stay eager if a graph would be wrong for them.
    """

    def __init__(self, device: torch.device, check: bool = False) -> None:
        super().__init__(device)
        self.check, self.eager = check, False
        self.graphs: dict[Hashable, _Graph] = {}

    def training_step(self, batch: Any, batch_idx: int) -> Terms:
        if not self.eager:
            try:
                return self._graphed(batch)
            except Exception as error:  # an error that is not the graph's comes again below
                self._give_up((str(error).strip() or repr(error)).splitlines()[0])
        return self._step(batch)

    def backward(self, closure_loss: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return closure_loss

    def optimizer_step(self, optimizer: Any, closure: Any, *args: Any, **kwargs: Any) -> Any:
        return closure()

    def teardown(self) -> None:
        self.graphs.clear()
        super().teardown()

    def _graphed(self, batch: Any) -> Terms:
        values, layout = tree_flatten(batch)
        key = layout, *map(_kind, values)
        if key not in self.graphs:
            self.graphs[key] = _Graph(values, self.root_device)
        graph = self.graphs[key]
        graph.load(values)
        for rate, group in zip(self._rates, self.optimizers[0].param_groups, strict=True):
            rate.fill_(group["lr"])
        if graph.replay is None:
            step = partial(self._step_on_tensors, tree_unflatten(graph.inputs, layout))
            if len(graph.recordings) < WARM_UP:
                return self._warm_up(step, graph.recordings)
            graph.replay = self.capture(step)
        return graph.replay()

    def _warm_up(self, step: Callable[[], Terms], recordings: list[Recording]) -> Terms:
        recordings.append(Recording())
        with self._side_stream(), recordings[-1] if self.check else nullcontext():
            terms = step()
        # The first step also sets things up, so the last two are compared.
        if len(recordings) == WARM_UP and (obstacle := recordings[-1].obstacle(recordings[-2])):
            self._give_up(obstacle)
        return terms

    def capture(self, step: Callable[[], Terms]) -> Callable[[], Terms]:
        """Return a function that replays the step. Capturing does not run it."""
        if self.root_device.type != "cuda":
            return step
        graph = torch.cuda.CUDAGraph()
        # A loader's thread may be pinning memory meanwhile.
        capturing = torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local")
        with self._side_stream(), capturing:
            terms = step()

        def replay() -> Terms:
            graph.replay()
            return terms  # which the next replay overwrites

        return replay

    def _step(self, batch: Any) -> Terms:
        module, optimizer = self.lightning_module, self.optimizers[0]
        assert module is not None
        optimizer.zero_grad()
        outputs: Any = module.training_step(batch, 0)
        terms = outputs if isinstance(outputs, dict) else {"loss": outputs}
        module.on_before_backward(terms["loss"])
        terms["loss"].backward()
        module.on_after_backward()
        module.on_before_optimizer_step(optimizer)
        optimizer.step()
        return {name: torch.as_tensor(value).detach() for name, value in terms.items()}

    def _step_on_tensors(self, batch: Any) -> Terms:
        """The learning rates are tensors only here, so that a checkpoint suits any device."""
        groups = self.optimizers[0].param_groups
        numbers = [group["lr"] for group in groups]
        try:
            for group, rate in zip(groups, self._rates, strict=True):
                group["lr"] = rate
            return self._step(batch)
        finally:
            for group, number in zip(groups, numbers, strict=True):
                group["lr"] = number

    def _give_up(self, reason: str) -> None:
        self.eager = True
        say_eager(reason)

    @cached_property
    def _rates(self) -> list[Tensor]:
        """In the precision in which fused Adam reads a rate on this device."""
        dtype = torch.float32 if self.root_device.type == "cuda" else torch.float64
        groups = self.optimizers[0].param_groups
        return [torch.zeros((), dtype=dtype, device=self.root_device) for _ in groups]

    @cached_property
    def _stream(self) -> torch.cuda.Stream:
        return torch.cuda.Stream(self.root_device)

    @contextmanager
    def _side_stream(self) -> Iterator[None]:
        """CUDA cannot capture its default stream, and the warm-up must use the same one."""
        if self.root_device.type != "cuda":
            yield
            return
        self._stream.wait_stream(torch.cuda.current_stream())
        try:
            with torch.cuda.stream(self._stream):
                yield
        finally:
            torch.cuda.current_stream().wait_stream(self._stream)


def _kind(value: Any) -> Any:
    """All that a graph assumes about a value in a batch."""
    if isinstance(value, Tensor):
        return value.shape, value.dtype
    return type(value) if type(value) in (int, float) else value
