import torch
from hypothesis import given
from hypothesis import strategies as st

from rulesplit.nn.conv import ConvNet


@given(side=st.integers(2, 13), channels=st.integers(1, 4), rows=st.integers(1, 5))
def test_gathered_windows_give_what_torchs_convolutions_do(side, channels, rows):
    torch.manual_seed(0)
    network, x = ConvNet(channels).double(), torch.randn(rows, side**2).double().requires_grad_()
    ours, theirs = network(x), network.layers(x.view(rows, 1, side, side))
    torch.testing.assert_close(ours, theirs)
    inputs = [x, *network.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad(z.sum(), inputs) for z in (ours, theirs)))
