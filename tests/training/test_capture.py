"""A captured step must be the eager one. Most of this needs no GPU."""

from functools import partial
from itertools import count

import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from hydra.utils import get_class
from pytorch_lightning.callbacks import EarlyStopping
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from rulesplit.data.digits import DigitsDataModule
from rulesplit.data.images import ImagesDataModule
from rulesplit.data.rows import RowsDataModule
from rulesplit.data.synthetic import ProblemDataModule
from rulesplit.experiments.settings import METHODS
from rulesplit.nn.conv import ConvNet
from rulesplit.training import resume
from rulesplit.training.beta_vae import BetaVAE
from rulesplit.training.capture import CapturedStep
from rulesplit.training.fit import Method
from rulesplit.training.flags import obstacle_to_capture
from rulesplit.training.local_independence import LocalIndependence, OrthogonalGradients
from rulesplit.training.operators import Recording
from rulesplit.training.runtime import Runtime

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda)]
STEPS = 50
RNG = np.random.default_rng(0)
BITS, POINTS = RNG.integers(2, size=(64, 512), dtype=np.uint8), RNG.uniform(0, 3, (60, 2))
ROWS = ProblemDataModule("toy2d_rotated", grid_side=10, test_rows=10, mix=0.5, unlabelled_rows=50)


def ensemble(kind=LocalIndependence, data=ROWS, **settings):
    return lambda: (Method(kind, steps=STEPS, width=8, **settings).build(data), data)


def vae(**settings):
    return lambda: (BetaVAE(steps=8, capacity_steps=6, **settings), ImagesDataModule(BITS, 2))


OURS = {name: ensemble(get_class(path)) for name, path in METHODS.items()} | {
    "paper": ensemble(OrthogonalGradients, activation="softplus", logits=2, rescale=False),
    "linear heads": ensemble(wide=True),
    "three classes": ensemble(data=RowsDataModule(POINTS, POINTS[:, 0].astype(int))),
    "a number": ensemble(data=RowsDataModule(POINTS, POINTS[:, 0])),
    "conv": ensemble(OrthogonalGradients, DigitsDataModule(batch_size=4), member=ConvNet),
    "vae": vae(),
    "paper's vae": vae(network="paper", patches=None, optimizer="adam"),
}


class PythonRamp(OrthogonalGradients):
    """Its weight moves from the step `onset` on, and does not come through the batch."""

    onset = 0

    def training_step(self, batch, batch_idx):
        ramp = max(0.0, self.global_step - self.onset)
        return {"loss": self.label_loss(self(batch.x), batch.y) * (1 + ramp)}


class LateRamp(PythonRamp):
    onset = STEPS // 2


class Branching(OrthogonalGradients):
    def training_step(self, batch, batch_idx):
        return {"loss": self.label_loss(self(batch.x), batch.y) * (2 if batch.step > 20 else 1)}


class Fitting(OrthogonalGradients):
    """A user's loss that a graph can replay."""

    def training_step(self, batch, batch_idx):
        fit = self.label_loss(self(batch.x), batch.y)
        return fit.where(fit >= 0, float("nan")) * (1 + batch.lam)


class Tape(TorchDispatchMode):
    """A CUDA graph for the CPU: it repeats the operators on the same tensors, without Python."""

    def __init__(self, step):
        super().__init__()
        self.step, self.calls = step, []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        # An operator may later change a tensor's shape in place, so views are kept, not tensors.
        kept = torch.utils._pytree.tree_map_only(torch.Tensor, torch.detach, (args, kwargs or {}))
        results = func(*args, **kwargs or {})
        if (
            func.namespace == "aten"
            and not func.is_view
            and torch.Tag.inplace_view not in func.tags
        ):
            outputs = [each.detach() for each in tree_leaves(results) if torch.is_tensor(each)]
            self.calls.append((func, *kept, outputs))
        return results

    def __call__(self):
        if not self.calls:
            with self:
                self.terms = self.step()
            return self.terms
        with torch.no_grad():
            for func, args, kwargs, outputs in self.calls:
                results = filter(torch.is_tensor, tree_leaves(func(*args, **kwargs)))
                for output, result in zip(outputs, results, strict=True):
                    output.copy_(result)
        return self.terms


@pytest.fixture
def taped(monkeypatch):
    """Captures replay on the CPU too. The list holds each one's step."""
    captures, on_cuda = [], CapturedStep.capture

    def capture(self, step):
        captures.append(step)
        return on_cuda(self, step) if self.root_device.type == "cuda" else Tape(step)

    monkeypatch.setattr(CapturedStep, "capture", capture)
    monkeypatch.setattr("rulesplit.data.images.WATCHED", 2)
    return captures


def weights(make, runtime):
    with runtime.isolated(0):
        module, data = make()
        runtime.fit(module, data, "stage")
    return torch.cat([each.detach().cpu().flatten() for each in module.parameters()])


def obstacles(make, monkeypatch):
    """Compare the operators of every replayed step with those of its graph's first."""
    found = []

    def capture(self, step):
        recordings = []

        def replay():
            with Recording() as recording:
                terms = step()
            recordings.append(recording)
            assert {"bmm", "mm"} & {name for name, _ in recording.calls}
            found.append(recording.obstacle(recordings[0]))
            return terms

        return replay

    monkeypatch.setattr(CapturedStep, "capture", capture)
    weights(make, Runtime("cpu", capture=True))
    return found


@pytest.mark.parametrize("name", OURS)
def test_our_steps_have_the_same_operators_and_arguments_early_and_late(name, monkeypatch, capsys):
    module = OURS[name]()[0]
    found = obstacles(OURS[name], monkeypatch)
    assert (module.is_built_in, set(found), capsys.readouterr().err) == (True, {""}, "")
    assert len(found) > module.total_steps / 2


def test_that_comparison_fails_for_a_loss_with_a_python_ramp(monkeypatch):
    found = obstacles(ensemble(LateRamp), monkeypatch)
    assert found[0] == ""
    assert "number or branch changes between steps, at mul (test_capture.py, line" in found[-1]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", OURS)
def test_captured_and_eager_steps_give_identical_weights(name, device, taped, capsys):
    eager = weights(OURS[name], Runtime(device, capture=False))
    assert not taped
    assert torch.equal(weights(OURS[name], Runtime(device, capture=True)), eager)
    assert (bool(taped), capsys.readouterr().err) == (True, "")


def test_a_replay_does_freeze_a_ramp_that_the_first_steps_do_not_show(taped):
    eager, captured = (weights(ensemble(LateRamp), Runtime("cpu", each)) for each in (False, True))
    assert not torch.equal(eager, captured)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("kind", "line"),
    [(Fitting, ""), (PythonRamp, "a Python number or branch"), (Branching, "reads a tensor's")],
)
def test_a_users_loss_is_captured_if_it_can_be_and_else_is_eager(kind, line, device, taped, capsys):
    eager, asked = (weights(ensemble(kind), Runtime(device, each)) for each in (False, True))
    said = capsys.readouterr().err.splitlines()
    assert torch.allclose(eager, asked, atol=1e-5)
    assert (len(said), len(taped)) == ((1, 0) if line else (0, 1))
    assert line in "".join(said)


def test_a_capture_that_fails_gives_the_eager_step_and_one_line(monkeypatch, capsys):
    def fail(self, step):
        raise RuntimeError("CUDA error: operation not permitted\nand a long explanation")

    monkeypatch.setattr(CapturedStep, "capture", fail)
    eager, failed = (weights(ensemble(), Runtime("cpu", each)) for each in (False, True))
    assert torch.equal(eager, failed)
    [line] = capsys.readouterr().err.splitlines()
    assert line.endswith("CUDA error: operation not permitted.")


def test_by_default_only_our_own_code_is_captured_and_only_on_cuda(monkeypatch, capsys):
    theirs = [
        ensemble(Fitting),
        ensemble(member=partial(torch.nn.Linear, 2, 1)),
        ensemble(optimizer=torch.optim.SGD),
    ]
    assert Runtime("cpu")._strategy(ensemble()()[0], []) is None
    monkeypatch.setattr(Runtime, "device", "cuda")
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 1)
    runtime = Runtime()
    assert runtime._strategy(ensemble()()[0], []).root_device == torch.device("cuda:1")
    assert Runtime(capture=False)._strategy(ensemble()()[0], []) is None
    assert [runtime._strategy(make()[0], []) for make in theirs] == [None] * 3
    [line] = capsys.readouterr().err.splitlines()
    assert "only with trainer.capture=true" in line


class Inside(pl.Callback):
    def on_after_backward(self, trainer, module):
        pass


@pytest.mark.parametrize(
    ("flags", "added", "asked", "cause"),
    [
        ({"precision": 32, "log_every_n_steps": 1}, [EarlyStopping("val/loss")], False, None),
        ({"precision": "bf16-mixed"}, [], True, "trainer.precision"),
        ({"gradient_clip_val": 1}, [], True, "trainer.gradient_clip_val"),
        ({}, [Inside()], True, "Inside acts inside"),
        ({}, [pl.Callback()], False, "might change the module"),
        ({}, [pl.Callback()], True, None),
    ],
)
def test_flags_and_callbacks_that_a_graph_cannot_honour_are_named(flags, added, asked, cause):
    found = obstacle_to_capture(flags, added, asked)
    assert cause in found if cause else not found


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ["local_independence", "dbat", "vae"])
def test_a_captured_run_logs_and_resumes_as_an_eager_one(
    name, device, taped, tmp_path, monkeypatch
):
    def run(folder, capture):
        logs = {"log_points": 4, "validations": 2, "history": folder}
        runtime = Runtime(device, capture, checkpoint_seconds=0, progress=folder / "saved", **logs)
        return weights(OURS[name], runtime), (folder / "stage/metrics.csv").read_text()

    expected, history = run(tmp_path / "eager", False)
    write, writes = resume.write_checkpoint, count(1)

    def write_or_die(*arguments):
        if next(writes) == 6:
            raise KeyboardInterrupt
        write(*arguments)

    monkeypatch.setattr(resume, "write_checkpoint", write_or_die)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "cut", True)
    found, logged = run(tmp_path / "cut", True)
    assert torch.equal(found, expected)
    for a, b in zip(*(text.splitlines()[1:] for text in (logged, history)), strict=True):
        numbers = [[float(cell or 0) for cell in line.split(",")] for line in (a, b)]
        assert numbers[0] == pytest.approx(numbers[1])
