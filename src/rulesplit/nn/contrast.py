"""How members disagree, in measures that assume no mix rate. Probabilities p are (M, B, K)."""

import torch
from torch import Tensor
from torch.nn import functional as F

SHARES, PAIRS = 0.125, 0.75  # the weights of the two kinds of unevenness


def disagreement(p: Tensor) -> Tensor:
    """The chance that two members differ on a row, scaled so that one dissenter counts as 1.

    >>> float(disagreement(torch.tensor([[[1.0, 0]], [[1.0, 0]], [[0.0, 1]]])))
    1.0
    """
    members, rows = p.shape[:2]
    agreeing = (p.sum(0).square().sum() - p.square().sum()) / rows  # summed over ordered pairs
    return (members - agreeing / (members - 1)) / 2


def scarcity(p: Tensor) -> Tensor:
    """−ln of how much of the batch two members surely give two given, different classes.

    It is a mean over each two classes and each pair, and counts once for each member. Being a
    logarithm, it pushes hard for the first few such rows, and little for further ones.
    """
    members, rows, classes = p.shape
    first, second = torch.triu_indices(members, members, 1, device=p.device)
    cells = p[first].square().mT @ p[second].square() / rows  # (pairs, K, K)
    unlike = 1 - torch.eye(classes, device=p.device)
    return -members * ((cells + 1e-3).log() * unlike).mean() / unlike.mean()


def uneven_shares(p: Tensor, labelled: Tensor | None = None) -> Tensor:
    """0 if members give each class equally often, beyond how they differ on any `labelled` rows.

    It keeps two members from becoming the AND and the OR of two rules, which disagree on the same
    rows as the rules do. Errors on rows like the labelled ones cannot make up for that.
    """
    shares = p.mean(1) if labelled is None else p.mean(1) - labelled.mean(1)
    apart = 2 / len(p) * disagreement(p.detach()) + 0.02
    return SHARES * 2 * shares.var(0, correction=0).sum() / apart.square()


def uneven_pairs(p: Tensor) -> Tensor | float:
    """0 if all pairs are equally correlated. It keeps two of three members from sharing a rule."""
    if len(p) == 2:
        return 0.0
    unit = F.normalize((p - p.mean(1, keepdim=True)).flatten(1))
    first, second = torch.triu_indices(len(p), len(p), 1, device=p.device)
    correlations = (unit @ unit.T)[first, second]
    return PAIRS * (correlations - correlations.mean()).square().sum()
