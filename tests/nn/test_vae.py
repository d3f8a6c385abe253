import pytest
import torch
from torch.distributions import Bernoulli, Normal, kl_divergence

from rulesplit.data import render_sprites
from rulesplit.nn.vae import NETWORKS, VAE, kl_to_prior

CLASSES = [[0, 0, 5, 7, 0, 31], [0, 2, 0, 20, 16, 3], [0, 1, 3, 33, 30, 12]]
IMAGES = torch.from_numpy(render_sprites(CLASSES))[:, None].float()


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def test_kl_is_that_of_torch_distributions():
    mean, log_variance = torch.randn(2, 50, 4, dtype=torch.float64)
    expected = kl_divergence(Normal(mean, (log_variance / 2).exp()), Normal(0, 1)).mean(0)
    assert torch.allclose(kl_to_prior(mean, log_variance), expected)


@pytest.mark.parametrize("network", NETWORKS)
def test_reconstruction_is_the_negative_log_likelihood_of_an_image(network):
    vae, z = VAE(network, 10), torch.randn(3, 10)
    expected = -Bernoulli(logits=vae.decode(z)).log_prob(IMAGES).sum((1, 2, 3)).mean()
    assert torch.allclose(vae.reconstruction(z, IMAGES), expected)


def test_sampled_patches_estimate_the_loss_and_its_gradient_without_bias():
    vae, z = VAE("broadcast", 10), torch.randn(3, 10, requires_grad=True)
    vae.decoder.draw[-1].weight.data *= 10  # so that black patches matter too
    vae.basis.data += 0.2 * torch.randn(10, 10)
    exact = vae.reconstruction(z, IMAGES)
    estimate = vae.reconstruction(z.repeat(2000, 1), IMAGES.repeat(2000, 1, 1, 1), patches=48)
    assert 0 < abs(estimate / exact - 1) < 0.01
    [true], [estimated] = (torch.autograd.grad(loss, z) for loss in (exact, estimate))
    assert (estimated - true).norm() < 0.02 * true.norm()


def test_the_basis_moves_the_latents_but_not_the_decoded_means():
    vae = VAE("broadcast", 10)
    before = vae.encode(IMAGES)[0]
    decoded = vae.decode(before)
    vae.basis.data += 0.2 * torch.randn(10, 10)
    after = vae.encode(IMAGES)[0]
    assert not torch.allclose(after, before, atol=1e-3)
    assert torch.allclose(vae.decode(after), decoded, atol=1e-4)


def test_the_papers_network_has_its_layers():
    vae = VAE("paper", 10)
    shapes = [tuple(p.shape) for name, p in vae.named_parameters() if name.endswith("weight")]
    square = [(32, 32, 4, 4)] * 3
    assert shapes[:7] == [(32, 1, 4, 4), *square, (256, 512), (256, 256), (20, 256)]
    assert shapes[7:] == [(256, 10), (512, 256), *square, (32, 1, 4, 4)]
