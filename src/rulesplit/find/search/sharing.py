"""Rules that read the same columns, by local independence training. Only this step needs torch."""

from dataclasses import asdict, dataclass
from itertools import combinations
from typing import Any

import numpy as np

from rulesplit.arrays import Flags, Floats
from rulesplit.errors import require_count, require_number
from rulesplit.find.search.dependence import ONE_SIGNAL, correlations, is_measured
from rulesplit.find.search.groups import shuffled_within
from rulesplit.find.search.proposals import Survey
from rulesplit.find.search.rule_set import Network
from rulesplit.find.search.scores import ranks_within
from rulesplit.find.search.smooth import inner_range
from rulesplit.find.search.validation import Candidate, Validator

MOST_COLUMNS = 12
FEW_ROWS = 1000  # too few to show a tie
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


def has_room(columns: list[int], validate: Validator) -> bool:
    """Whether the table leaves out whole regions between its classes, where two rules could part.

    Columns that merely rise and fall together leave out regions too, and do not count. Unlabelled
    rows that lie where no labelled row does always count.
    """
    sample = validate.sample
    real = sample.x[:2000, columns]
    if (
        sample.unlabelled is not None
        and _outside(sample.unlabelled[:, columns], real, validate) > APART / 2
    ):
        return True
    if np.abs(correlations(real, validate.strata[:2000]) - np.eye(len(columns))).max() > ONE_SIGNAL:
        return False
    # Columns that are independent within each class make rules of their own, with no training.
    within = shuffled_within(real, validate.strata[:2000], np.random.default_rng(sample.seed))
    if len(real) >= FEW_ROWS and _outside(within, real, validate) < APART / 3:
        return False
    return _outside(sample.shuffled(len(real))[:, columns], real, validate) > APART


def _outside(others: Floats, real: Floats, validate: Validator) -> float:
    """The share of `others` that a random forest can tell from the real rows, out of bag.

    Boosting would not do: no single split helps at first, and so it may stop before it has begun.
    """
    from sklearn.ensemble import ExtraTreesClassifier

    count, seed = min(len(others), len(real)), validate.sample.seed % 2**32
    rows = ranks_within(np.vstack([real[:count], others[:count]]), np.zeros(2 * count, int))
    forest = ExtraTreesClassifier(
        40, min_samples_leaf=3, max_features=None, bootstrap=True, oob_score=True, random_state=seed
    )
    forest.fit(rows, np.repeat([False, True], count))
    return float((forest.oob_decision_function_[count:, 1] > 0.75).mean())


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
    pool = x[:0] if sample.unlabelled is None else sample.unlabelled[:, columns]
    pool = pool[np.isfinite(pool).all(1)]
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
    log_odds, shuffled = ensemble.log_odds(x), ensemble.log_odds(sample.shuffled()[:, columns]) > 0

    def member(index: int) -> Candidate:
        def fitted(values: Floats, design: Floats) -> Network:
            return Network(checkpoint, index, tuple(range(len(columns))), weights)

        raw = np.where(held[:, None], log_odds[:, [index]], np.nan)
        quality = validate.scorer.only(held).quality(raw[held])
        return Candidate(tuple((i,) for i in columns), raw, quality, fitted, sharing=True)

    def least_apart(answers: Flags) -> float:
        return min(float((a != b).sum() / max(1, len(a))) for a, b in combinations(answers.T, 2))

    least = least_apart(shuffled)
    objections = {"two rules agree even on shuffled rows": least < APART}
    # Rules that are seen to part on real rows need not be independent to be different.
    if least_apart(ensemble.log_odds(pool) > 0) < least_apart(log_odds[held] > 0) + APART / 2:
        cos2 = ensemble.dependence(x[held])[:, 0].mean()
        likeness = np.abs(np.triu(correlations(log_odds, validate.strata), 1)).max()
        objections["the rules' gradients are not orthogonal"] = cos2 > MOST_COS2
        objections["two rules read one signal"] = likeness > ONE_SIGNAL
    objection = next((text for text, applies in objections.items() if applies), "")
    return Sharing([member(index) for index in range(count)], least, objection, fit.residual)
