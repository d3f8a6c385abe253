"""Measures of dependence between members, after Ross, Pan and Doshi-Velez (2018).

Pairwise results are strictly upper triangular, so a plain sum runs over the pairs a < b.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

EPSILON = 1e-6  # the paper's


def squared_cosines(vectors: Tensor) -> Tensor:
    """(v_a·v_b)² / (|v_a|² |v_b|² + ε) for each row: (M, B, D) -> (B, M, M).

    >>> squared_cosines(torch.tensor([[[3.0, 0.0]], [[3.0, 3.0]]]))
    tensor([[[0.0000, 0.5000],
             [0.0000, 0.0000]]])
    """
    by_row = vectors.transpose(0, 1).contiguous()
    dots = torch.bmm(by_row, by_row.mT)
    norms = by_row.square().sum(2, keepdim=True)
    return (dots.square() / (norms * norms.mT + EPSILON)).triu(1)


def summed_cos2(vectors: Tensor) -> Tensor:
    """The penalty of Equation 2, `squared_cosines` summed over the pairs: (M, B, D) -> (B,)."""
    if vectors.stride(1) == 0 and (rows := vectors.shape[1]) > 1:  # all rows are the same
        return summed_cos2(vectors[:, :1]).expand(rows)
    penalty: Tensor = _SummedCos2.apply(vectors if vectors.itemsize > 2 else vectors.float())
    return penalty


class _SummedCos2(torch.autograd.Function):
    """With n = |v|² and r_ab = v_a·v_b / (n_a n_b + ε), the sum's gradient in v_a is

    2 Σ_{b≠a} (r_ab v_b − r_ab² n_b v_a). Rows are the last axis, along which every operation runs.
    """

    @staticmethod
    def forward(ctx: Any, vectors: Tensor) -> Tensor:
        v = vectors.mT  # (M, D, B)
        dots = (v[:, None] * v).sum(2)
        diagonal = dots.diagonal().T
        n = diagonal.clone(memory_format=torch.contiguous_format)  # (M, B)
        diagonal.zero_()
        r = dots / (n[:, None] * n).add_(EPSILON)
        ctx.save_for_backward(v, n, r)
        return dots.mul_(r).sum((0, 1)).mul_(0.5)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> Tensor:
        v, n, r = ctx.saved_tensors
        factors = r * (2 * upstream)
        shrink = (factors * r).mul_(n).sum(1, keepdim=True)  # (M, 1, B)
        pull = (factors[:, :, None] * v).sum(1)
        gradient: Tensor = pull.addcmul_(shrink, v, value=-1)
        return gradient.mT


def summed_squared_correlation(probabilities: Tensor) -> Tensor:
    """Squared Pearson correlation over the rows, summed over the pairs: (M, B) -> ().

    It stands for the global independence of the paper's Section 3.1. Many classes (M, B, K) are
    centred one by one, and then laid end to end.
    """
    centred = probabilities - probabilities.mean(1, keepdim=True)
    return summed_cos2(centred.flatten(1).unsqueeze(1) / probabilities.shape[1] ** 0.5).squeeze(0)


def unevenness(probabilities: Tensor) -> Tensor:
    """How much members differ in their class shares, for how much they disagree: (M, B, K) -> ().

    The AND and the OR of two rules disagree on the same rows as the rules do, but always in one
    direction. This is 0 if the disagreements go both ways equally often.

    >>> float(unevenness(torch.eye(2)[torch.tensor([[0, 0, 1, 1], [0, 1, 0, 1]])]))
    0.0
    """
    p = probabilities.detach()
    apart = mean_over_pairs((1 - torch.einsum("abk,cbk->ac", p, p) / p.shape[1]).triu(1))
    return probabilities.mean(1).var(0, correction=0).sum() / (2 * apart + 0.04).square()


def summed_gradient_norms(gradients: Tensor) -> Tensor:
    """A group lasso on the gradients' directions, summed over members: (M, B, D) -> ().

    It is Σ_d √(mean over rows of u_d²), for unit gradients u. A member that reads k columns
    equally pays √k, whatever the scale of its output.

    >>> round(float(summed_gradient_norms(torch.tensor([[[5.0, 5.0, 5.0, 5.0, 0.0]]]))), 2)
    2.0
    """
    squares = gradients.square()
    shares = (squares / (squares.sum(2, keepdim=True) + EPSILON)).mean(1)
    return (shares + 1e-8).sqrt().sum()


def scarcity(probabilities: Tensor) -> Tensor:
    """How scarce confident disagreement is among the rows, summed over members: (M, B, K) -> ().

    For members a ≠ b and classes k ≠ l it is −ln mean over rows of (p_ak · p_bl)², averaged over
    those cases. The logarithm pushes hard for the first such rows and little for further ones, so
    it assumes no mix rate.
    """
    members, rows, classes = probabilities.shape
    squares = probabilities.square()
    first, second = torch.triu_indices(members, members, 1, device=squares.device)
    cells = squares[first].mT @ squares[second] / rows  # (pairs, K, K)
    unlike = 1 - torch.eye(classes, device=squares.device)
    return -members * ((cells + 1e-3).log() * unlike).mean() / unlike.mean()


def disagreement(answers: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """The share of rows on which two members differ, as a mean over pairs: (M, B) -> ().

    >>> float(disagreement(torch.tensor([[0, 0, 1, 1], [0, 0, 1, 0]])))
    0.25
    """
    return mean_over_pairs((answers[:, None] != answers).to(dtype).mean(2).triu(1))


def mean_mutual_information(probabilities: Tensor) -> Tensor:
    """Nats between two members' predicted classes, as a mean over the pairs: (M, B, K) -> ()."""
    joint = torch.einsum("abi,cbj->ijac", probabilities, probabilities) / probabilities.shape[1]
    apart = joint.sum(0, keepdim=True) * joint.sum(1, keepdim=True)
    nats = joint * ((joint + EPSILON).log() - (apart + EPSILON).log())
    return mean_over_pairs(nats.sum((0, 1)).triu(1))


def local_mutual_information(cos2: Tensor) -> Tensor:
    """Equation 1, −½ ln(1 − cos²) in nats. Parallel gradients give about 6.9, not infinity."""
    return -0.5 * torch.log1p(-cos2.clamp(max=1 - EPSILON))


def mean_over_pairs(pairwise: Tensor) -> Tensor:
    """(..., M, M) -> (...). A lone member has no pairs, which gives zero."""
    members = pairwise.shape[-1]
    return pairwise.sum((-2, -1)) / max(1, members * (members - 1) // 2)
