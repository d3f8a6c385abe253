"""Groups that no column names: near-copies of a row, such as repeated measurements of a person."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.cluster.vq import kmeans2
from scipy.spatial import KDTree

from rulesplit.arrays import Floats
from rulesplit.encoders.tables import MANY
from rulesplit.find.search.folds import assign_folds
from rulesplit.find.search.sample import Sample
from rulesplit.find.search.scores import ranks_within
from rulesplit.find.search.structure import Structure
from rulesplit.find.search.validation import Candidate, Validator
from rulesplit.seeds import derive_seed

CLUSTERS = 15  # few, so that a cluster's edge seldom cuts through a group
CLUMPED = 0.9  # the distance to the nearest row, against that with the columns shuffled
SCATTERED = 5  # clusters over which each class must be spread


def by_clusters(rule: Candidate, validate: Validator) -> Sample | None:
    """Return the sample with whole clusters held out if the rule memorises neighbours, or None.

    The signs are that rows form tight clumps, each class is spread over many clusters, and the rule
    loses a third of its lead over chance on held-out clusters.
    """
    sample, strata = validate.sample, validate.strata
    measured = [
        i
        for i in rule.columns
        if not sample.columns[i].named and len(np.unique(sample.x[:, i])) > MANY
    ]
    group = sample.folds.group
    if len(measured) < 2 or group.max() < 4 * CLUSTERS:
        return None
    rng = np.random.default_rng(derive_seed(sample.seed, "clusters"))
    z = (
        pd.DataFrame(ranks_within(sample.x[:, measured[:8]], 0 * group))
        .groupby(group)
        .mean()
        .to_numpy()
    )
    if _spacing(z) > CLUMPED * _spacing(rng.permuted(z, axis=0)):
        return None
    cluster = np.unique(kmeans2(z, CLUSTERS, minit="++", seed=rng)[1], return_inverse=True)[1][
        group
    ]
    shares = pd.crosstab(cluster, strata, normalize="columns").to_numpy()
    if (
        np.median(1 / (shares**2).sum(0)) < SCATTERED
        or (1 / (shares**2).sum(0)).min() < SCATTERED / 2
    ):
        return None

    folds = assign_folds(cluster, strata, rng)
    structure = Structure(folds, folds, [], "new groups")
    apart = replace(sample, structure=structure)
    lead, left = rule.quality - 0.5, Validator(apart)(rule.inputs).quality - 0.5
    if lead - left < max(lead / 3, 0.1):
        return None
    titles = ", ".join(f"`{sample.columns[i].title}`" for i in measured[:3])
    seen = (
        f"The rows come in groups of near-copies in {titles}, as repeated measurements do, and a "
        "model can remember each group's label. Scores are for new groups. If a column names the "
        "groups, give it as --groups."
    )
    return replace(sample, structure=replace(structure, seen=[seen]))


def _spacing(z: Floats) -> float:
    return float(np.median(KDTree(z).query(z[:500], 2)[0][:, 1]))
