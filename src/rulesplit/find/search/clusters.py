"""Groups that no column names: near-copies of a row, such as repeated measurements of a person."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.cluster.vq import kmeans2
from scipy.spatial import KDTree

from rulesplit.arrays import Floats, Ints
from rulesplit.encoders.tables import MANY
from rulesplit.find.search.folds import assign_folds
from rulesplit.find.search.sample import Sample
from rulesplit.find.search.scores import Margin, is_positive, ranks_within
from rulesplit.find.search.structure import Structure
from rulesplit.find.search.validation import MOST_DRAWS, Candidate, Validator
from rulesplit.seeds import derive_seed

CLUSTERS = 15  # few, so that a cluster's edge seldom cuts through a group
CLUMPED = 0.9  # the distance to the nearest row, against that with the columns shuffled
LOST = 0.1  # the least quality that a rule must lose on new clusters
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
    apart = _held_out_by(_clusters(z, rng)[group], sample, rng)
    shares = pd.crosstab(apart.folds.group, strata, normalize="columns").to_numpy()
    spread = 1 / (shares**2).sum(0)
    if np.median(spread) < SCATTERED or spread.min() < SCATTERED / 2:
        return None

    def margins() -> Iterator[Margin]:
        lead = rule.quality - 0.5
        for draw in range(MOST_DRAWS):
            drawn = _held_out_by(_clusters(z, rng)[group], sample, rng) if draw else apart
            left = Validator(drawn)(rule.inputs).quality - 0.5
            yield lead - left - max(lead / 3, LOST), LOST

    if not is_positive(margins()):
        return None
    titles = ", ".join(f"`{sample.columns[i].title}`" for i in measured[:3])
    seen = (
        f"The rows come in groups of near-copies in {titles}, as repeated measurements do, and a "
        "model can remember each group's label. Scores are for new groups. If a column names the "
        "groups, give it as --groups."
    )
    return replace(apart, structure=replace(apart.structure, seen=[seen]))


def _clusters(z: Floats, rng: np.random.Generator) -> Ints:
    return np.unique(kmeans2(z, CLUSTERS, minit="++", seed=rng)[1], return_inverse=True)[1]


def _held_out_by(cluster: Ints, sample: Sample, rng: np.random.Generator) -> Sample:
    folds = assign_folds(cluster, sample.target.strata(sample.y), rng)
    return replace(sample, structure=Structure(folds, folds, [], "new groups"))


def _spacing(z: Floats) -> float:
    return float(np.median(KDTree(z).query(z[:500], 2)[0][:, 1]))
