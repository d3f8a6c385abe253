"""Rules that read the same columns, by local independence training. Only this step needs torch."""

from dataclasses import asdict, dataclass
from itertools import combinations
from typing import Any

import numpy as np

from rulesplit.arrays import Floats, Ints
from rulesplit.errors import require_count, require_number
from rulesplit.find.search.dependence import ONE_SIGNAL, correlations, is_measured
from rulesplit.find.search.edges import rules_at_edges
from rulesplit.find.search.proposals import Survey
from rulesplit.find.search.rule_set import Network
from rulesplit.find.search.sample import Sample
from rulesplit.find.search.smooth import inner_range
from rulesplit.find.search.validation import Candidate, Validator

MOST_COLUMNS = 12
FEW_ROWS = 1000  # too few to show a tie
EDGE_ROWS = 1500
SURELY_WRONG = 0.8  # a rule's probability for the other class
APART = 0.1  # of the shuffled rows. Two rules that are both right must differ on so many
MOST_COS2 = 0.1
GOOD_ENOUGH = 0.02  # the objective that ends the attempts


@dataclass(frozen=True)
class Training:
    """The estimator's settings for `LocalIndependence`, checked without importing torch."""

    lam: float = 1.0
    correlation_weight: float = 3.0
    width: int = 64
    steps: int = 3000
    learning_rate: float = 1e-2
    attempts: int = 6

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if name in ("width", "steps", "attempts"):
                require_count(name, value)
            else:
                require_number(name, value, positive=name == "learning_rate")


def shared_columns(rule: Candidate, taken: set[int], survey: Survey) -> list[int]:
    """The rule's columns and spare ones that are tied to them; or none, if it has no gradient."""
    sample = survey.validate.sample

    def measured(i: int) -> bool:
        codes = sample.x[:, i]
        plain = not (sample.columns[i].named or i in sample.views)
        return plain and is_measured(codes) and not np.isnan(codes).any()

    if not all(len(each) == 1 and measured(each[0]) for each in rule.inputs):
        return []
    spare = [i for i in survey.ranking if i in survey.usable and i not in taken and measured(i)]
    tied = [i for i in spare if survey.tied[i, rule.columns].any()]
    if not tied and len(sample.x) < FEW_ROWS:
        tied = [i for i in spare if survey.quality[i] > 0.75]
    pool = rule.columns + [i for i in tied if survey.likeness[i, rule.columns].max() < ONE_SIGNAL]
    return sorted(pool) if 1 < len(pool) <= MOST_COLUMNS else []


def has_room(rule: Candidate, columns: list[int], validate: Validator) -> bool:
    """Whether the rows end sharply where two rules would part, on unlabelled or shuffled rows.

    Rows that surely have a wrong label by `rule` are left out, as they would blur those edges.
    """
    sample, target = validate.sample, validate.target
    doubts = np.abs(target.mean(rule.raw[:, 0]) - sample.y)
    kept = np.flatnonzero(doubts < SURELY_WRONG)[:EDGE_ROWS]
    rows, classes = sample.x[kept][:, columns], validate.strata[kept]
    if not np.ptp(classes):
        return False
    if len(pool := _unlabelled(sample, columns)[:EDGE_ROWS]):
        pairs = rules_at_edges(rows, classes, pool, target)
        if any(_least_apart(there) > APART / 2 for _, there in pairs):
            return True
    pairs = rules_at_edges(rows, classes, sample.shuffled(EDGE_ROWS)[:, columns], target)
    return any(
        _least_apart(there) > APART and _most_alike(here, classes) <= ONE_SIGNAL
        for here, there in pairs
    )


def _least_apart(log_odds: Floats) -> float:
    """The share of the rows on which the two most alike rules disagree."""
    pairs = combinations(log_odds.T > 0, 2)
    return min(float((a != b).sum() / max(1, len(a))) for a, b in pairs)


def _most_alike(log_odds: Floats, classes: Ints) -> float:
    return float(np.abs(np.triu(correlations(log_odds, classes), 1)).max())


def _unlabelled(sample: Sample, columns: list[int]) -> Floats:
    """These columns, in the unlabelled rows that have them all."""
    pool = (sample.x[:0] if sample.unlabelled is None else sample.unlabelled)[:, columns]
    return np.asarray(pool[np.isfinite(pool).all(1)])


@dataclass(frozen=True)
class Sharing:
    """Members that were trained together, how often the most alike differ, and any objection."""

    members: list[Candidate]
    disagreement: float
    objection: str
    objective: float  # the part of the best attempt's loss that can fall to 0


def train_together(
    columns: list[int], count: int, validate: Validator, training: Training, device: str, name: str
) -> Sharing:
    """Training is too slow to repeat for each fold, so these are scored on the first alone."""
    from rulesplit.data.rows import RowsDataModule
    from rulesplit.training.fit import Method, fit_ensemble
    from rulesplit.training.runtime import Runtime

    sample = validate.sample
    x, train, held = sample.x[:, columns], sample.folds.train[0], sample.folds.fold == 0
    pool = _unlabelled(sample, columns)
    # The network stores the range of its rows, which must not give the most extreme ones away.
    low, high = np.array([inner_range(each) for each in np.vstack([x[train], pool]).T]).T
    inner, pool = x[train].clip(low, high), pool.clip(low, high)
    data = RowsDataModule(inner, sample.y[train], seed=sample.seed, unlabelled=pool)
    settings: dict[str, Any] = asdict(training) | {"good_enough": GOOD_ENOUGH, "wide": False}
    if not len(pool):  # with no guard, members that cannot both be right give up labels
        settings["guard"] = 0
    method = Method(n_members=count, **settings)
    # Networks this small are slower on a GPU, so "auto" means the CPU.
    fit = fit_ensemble(
        method, data, sample.seed, Runtime("cuda" if device == "cuda" else "cpu"), name
    )
    ensemble = fit.ensemble
    weights = {name: values.numpy() for name, values in ensemble.state_dict().items()}
    checkpoint = {"architecture": ensemble.architecture}
    log_odds = ensemble.log_odds(x)

    def member(index: int) -> Candidate:
        def fitted(values: Floats, design: Floats) -> Network:
            return Network(checkpoint, index, tuple(range(len(columns))), weights)

        raw = np.where(held[:, None], log_odds[:, [index]], np.nan)
        quality = validate.scorer.only(held).quality(raw[held])
        return Candidate(tuple((i,) for i in columns), raw, quality, fitted, sharing=True)

    least = _least_apart(ensemble.log_odds(sample.shuffled()[:, columns]))
    objections = {"two rules agree even on shuffled rows": least < APART}
    # Rules that are seen to part on real rows need not be independent to be different.
    if _least_apart(ensemble.log_odds(pool)) < _least_apart(log_odds[held]) + APART / 2:
        cos2 = ensemble.dependence(x[held])[:, 0].mean()
        likeness = _most_alike(log_odds, validate.strata)
        objections["the rules' gradients are not orthogonal"] = cos2 > MOST_COS2
        objections["two rules read one signal"] = likeness > ONE_SIGNAL
    objection = next((text for text, applies in objections.items() if applies), "")
    return Sharing([member(index) for index in range(count)], least, objection, fit.residual)
