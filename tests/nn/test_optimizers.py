import pytest
import torch

from rulesplit.nn.optimizers import Adam, Muon, orthogonalise


def steps(optimizer, weights, count=5):
    generator = torch.Generator().manual_seed(0)
    for _ in range(count):
        weights.grad = torch.randn(weights.shape, generator=generator)
        optimizer.step()
    return weights.detach()


@pytest.mark.parametrize("shape", [(30, 70), (70, 30)])
def test_singular_vectors_are_kept_and_singular_values_brought_near_one(shape):
    noise = torch.randn(shape, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    u, _, vt = torch.linalg.svd(noise, full_matrices=False)
    result = u.T @ orthogonalise(u * torch.logspace(3, 1, 30) @ vt) @ vt.T
    assert torch.allclose(result, result.diag().diag(), atol=1e-9)
    assert 0.65 < result.diag().min() <= result.diag().max() < 1.25


@pytest.mark.parametrize("shape", [(40,), (40, 10), (16, 1, 4, 4)])
def test_biases_and_thin_layers_follow_torchs_adam(shape):
    ours, theirs = torch.zeros(shape), torch.zeros(shape)
    expected = steps(torch.optim.Adam([theirs], 0.1), theirs)
    assert torch.allclose(steps(Muon([ours], 0.1), ours), expected, atol=1e-6)


def test_a_kernel_follows_torchs_muon_on_the_flattened_matrix():
    ours, theirs = torch.zeros(32, 4, 4, 4), torch.zeros(32, 64)
    reference = torch.optim.Muon([theirs], 0.1, weight_decay=0, adjust_lr_fn="match_rms_adamw")
    expected = steps(reference, theirs)
    difference = steps(Muon([ours], 0.1), ours).flatten(1) - expected
    assert difference.norm() < 0.03 * expected.norm()  # theirs is in bfloat16


def test_our_adam_takes_the_steps_of_torchs():
    ours, theirs = (torch.linspace(-1, 1, 20).requires_grad_() for _ in range(2))
    optimizers = Adam([ours], 0.1), torch.optim.Adam([theirs], 0.1)
    for weights, optimizer in zip((ours, theirs), optimizers, strict=True):
        for _ in range(5):
            optimizer.zero_grad()
            weights.sin().sum().backward()
            optimizer.step()
    torch.testing.assert_close(ours, theirs)
