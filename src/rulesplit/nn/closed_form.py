"""Log-odds and input gradients of stacked two-hidden-layer networks, with a derived backward pass.

With M members, D inputs, H units, B rows, and sᵢ = σᵢ'(aᵢ):

    a₁ = W₁x + b₁    h₁ = σ₁(a₁)    a₂ = W₂h₁ + b₂    h₂ = σ₂(a₂)    z = w₃·h₂ + b₃
    e = W₂ᵀ(w₃ ⊙ s₂)    d = s₁ ⊙ e    g = ∇ₓz = W₁ᵀd

A loss sends back dz and dg. The first acts on the weights through the activations (x, h₁), the
second through their derivatives along dg, and both are multiplied by the same factors (d, s₂).
So they are added first and share one product. Terms in σ'' follow apart, and vanish for ReLU:
a ReLU second layer costs three H × H products a member, where autograd needs six or more.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from rulesplit.nn.activations import Activation


class LogOddsAndGradients(torch.autograd.Function):
    """x (D, B) -> z (M, 1, B) and g (M, D, B). Differentiable once, in the weights only."""

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        first: Activation,
        second: Activation,
        w1: Tensor,  # (M, H, D)
        b1: Tensor,  # (M, H, 1)
        w2: Tensor,  # (M, H, H)
        b2: Tensor,  # (M, H, 1)
        w3: Tensor,  # (M, H, 1)
        b3: Tensor,  # (M, 1, 1)
    ) -> tuple[Tensor, Tensor]:
        a1 = (w1.flatten(0, 1) @ x).unflatten(0, w1.shape[:2]).add_(b1)  # (M, H, B)
        h1, s1 = first.value_and_slope(a1)
        h2, s2 = second.value_and_slope(torch.bmm(w2, h1).add_(b2))
        z = torch.baddbmm(b3, w3.mT, h2)
        w23 = w2 * w3
        e = torch.bmm(w23.mT, s2)

        # The σ'' terms are the only later use of e, h₂ and w₃W₂.
        c1, c2 = first.curvature(s1), second.curvature(s2)
        bend1 = None if c1 is None else e * c1
        bend2 = (None, None, None) if c2 is None else (c2, h2, w23)
        d = e.mul_(s1)
        ctx.save_for_backward(x, w1, w2, b2, w3, h1, s1, s2, d, bend1, *bend2)
        return z, torch.bmm(w1.mT, d)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dz: Tensor, dg: Tensor) -> tuple[Tensor | None, ...]:
        x, w1, w2, b2, w3, h1, s1, s2, d, bend1, c2, h2, w23 = ctx.saved_tensors

        # dg carried forwards: the change in a₁, then in h₁.
        t1 = torch.bmm(w1, dg.contiguous())
        da1 = None if bend1 is None else t1 * bend1
        u1 = t1.mul_(s1)
        t2 = None if c2 is None else torch.bmm(w2, u1)

        # The shared products. Layer 2's still lack their factor w₃, and layer 1's end in the bias.
        layer1 = torch.bmm(torch.cat([torch.addcmul(dg, dz, x), dz], dim=1), d.mT)  # (M, D + 1, H)
        dw2 = torch.bmm(s2, u1.addcmul_(dz, h1).mT)
        db2 = torch.bmm(dz, s2.mT).mT

        if t2 is None:
            # h₂ = s₂ ⊙ a₂, so this gradient needs no further pass over the rows.
            dw3 = (dw2 * w2).sum(2, keepdim=True).addcmul_(db2, b2)
        else:
            dw3 = torch.baddbmm((s2 * t2).sum(2, keepdim=True), h2, dz.mT)
            da2 = t2.mul_(c2)
            dw2.baddbmm_(da2, h1.mT)
            db2 += da2.sum(2, keepdim=True)
            through = torch.bmm(w23.mT, da2).mul_(s1)
            da1 = through if da1 is None else da1.add_(through)
        if da1 is not None:
            inputs = torch.cat([x, torch.ones_like(x[:1])])
            layer1.baddbmm_(inputs.expand(len(w1), -1, -1), da1.mT)

        dw1, db1 = layer1[:, :-1].mT, layer1[:, -1:].mT
        return None, None, None, dw1, db1, dw2.mul_(w3), db2 * w3, dw3, dz.sum(2, keepdim=True)
