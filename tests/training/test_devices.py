"""Choosing a device, and agreement between devices. The CUDA tests skip where there is none."""

import numpy as np
import pytest
import torch

from rulesplit import RuleSplitClassifier
from rulesplit.data.images import unpack
from rulesplit.data.synthetic import ProblemDataModule
from rulesplit.errors import RuleSplitError
from rulesplit.training.beta_vae import BetaVAE
from rulesplit.training.fit import Method, fit_ensemble
from rulesplit.training.runtime import Runtime

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
BITS = np.random.default_rng(0).integers(2, size=(64, 512), dtype=np.uint8)
ROWS = ProblemDataModule("toy2d_rotated", grid_side=30, test_rows=10, mix=0.5)


@pytest.mark.parametrize(
    ("variables", "refused"),
    [
        ({}, False),
        ({"CUDA_VISIBLE_DEVICES": "0"}, True),
        ({"SLURM_JOB_GPUS": "1"}, True),
        ({"SLURM_JOB_GPUS": "1", "CUDA_VISIBLE_DEVICES": ""}, False),
    ],
)
def test_a_job_that_was_given_a_gpu_does_not_train_on_the_cpu(monkeypatch, variables, refused):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    for name in ("CUDA_VISIBLE_DEVICES", "SLURM_JOB_GPUS", "SLURM_STEP_GPUS"):
        monkeypatch.delenv(name, raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert Runtime("cpu").device == "cpu"
    if refused:
        with pytest.raises(RuleSplitError, match=r"gives this job a GPU.*pip install"):
            Runtime()
    else:
        assert Runtime().device == "cpu"


def test_a_card_whose_first_kernel_fails_is_a_short_error(monkeypatch):
    def too_old(*arguments, **options):
        raise RuntimeError("CUDA error: no kernel image is available\nand a long explanation")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", too_old)
    with pytest.raises(RuleSplitError, match=r"no kernel image is available\. Install a torch"):
        Runtime()


@needs_cuda
def test_an_ensemble_trains_on_cuda_as_on_the_cpu():
    # Probes are left out, since each device has its own random numbers.
    recipe = Method(
        steps=20, attempts=1, guard=0, probes=0, correlation_weight=0, learning_rate=1e-3
    )
    on_cpu, on_cuda = (fit_ensemble(recipe, ROWS, 0, Runtime(d)).ensemble for d in ("cpu", "cuda"))
    np.testing.assert_allclose(on_cuda.log_odds(ROWS.x), on_cpu.log_odds(ROWS.x), atol=1e-2)


@needs_cuda
def test_a_table_has_the_same_rules_on_cuda_as_on_the_cpu(loans):
    fits = (RuleSplitClassifier(device=d, random_state=0).fit(*loans) for d in ("cpu", "cuda"))
    on_cpu, on_cuda = ({frozenset(rule.columns) for rule in model.rules_} for model in fits)
    assert on_cuda == on_cpu


@needs_cuda
@pytest.mark.parametrize("network", ["broadcast", "paper"])
def test_a_vae_encodes_and_has_gradients_on_cuda_as_on_the_cpu(network):
    def results(device):
        model = BetaVAE(network, patches=None).to(device)
        images = unpack(torch.from_numpy(BITS).to(device))
        model.vae.reconstruction(model.vae.encode(images)[0], images).backward()
        gradient = torch.cat([weights.grad.flatten() for weights in model.parameters()])
        return model.posterior(BITS)[0], gradient.cpu().numpy()

    for on_cuda, on_cpu in zip(results("cuda"), results("cpu"), strict=True):
        assert np.linalg.norm(on_cuda - on_cpu) < 0.02 * np.linalg.norm(on_cpu)  # TF32
