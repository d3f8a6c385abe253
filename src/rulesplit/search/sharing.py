"""Rules that read the same columns, by local independence training. Only this step needs torch."""

import warnings
from dataclasses import asdict, dataclass
from functools import partial
from itertools import combinations

import numpy as np

from rulesplit.arrays import Floats
from rulesplit.errors import RuleSplitError, require_count, require_number
from rulesplit.search import boosting
from rulesplit.search.dependence import ONE_SIGNAL, correlations, is_measured
from rulesplit.search.predictors import Network
from rulesplit.search.proposals import Survey
from rulesplit.search.validation import Candidate, Validator
from rulesplit.training.devices import choose_device

MOST_COLUMNS = 12
FEW_ROWS = 1000  # too few to show a tie
APART = 0.1  # of the shuffled rows. Two rules that are both right must differ on so many
MOST_COS2 = 0.1
PRIOR = 0.3  # weight decay times the number of rows, so that small tables get smooth rules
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
        return is_measured(codes) and not (sample.columns[i].named or np.isnan(codes).any())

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

    Columns that merely rise and fall together leave out regions too, and do not count.
    """
    sample = validate.sample
    real = sample.x[:2000, columns]
    if np.abs(correlations(real, validate.strata[:2000]) - np.eye(len(columns))).max() > ONE_SIGNAL:
        return False
    rows = np.vstack([real, sample.shuffled(len(real))[:, columns]])
    made_up, fold = np.repeat([[0.0], [1.0]], len(real), 0), np.arange(len(rows)) % 3
    inputs = [boosting.Binned.of(values, False) for values in rows.T]
    raw = boosting.cross_validate(
        inputs, made_up, sample.target, fold != np.c_[:3], fold, sample.seed
    )[0]
    return bool((raw[len(real) :] > 1).mean() > APART)


@dataclass(frozen=True)
class Sharing:
    """Members that were trained together, how often the most alike differ, and any objection."""

    members: list[Candidate]
    disagreement: float
    objection: str
    objective: float  # of the best attempt, as in `fit_ensemble`


def train_together(
    columns: list[int], count: int, validate: Validator, training: Training, device: str, name: str
) -> Sharing:
    """Training is too slow to repeat for each fold, so these are scored on the first alone."""
    from torch.optim import Adam

    from rulesplit.data.rows import RowsDataModule
    from rulesplit.training.fit import Method, fit_ensemble
    from rulesplit.training.runtime import Runtime

    sample = validate.sample
    x, train, held = sample.x[:, columns], sample.folds.train[0], sample.folds.fold == 0
    data = RowsDataModule(x[train], sample.y[train], seed=sample.seed)
    adam = partial(Adam, weight_decay=PRIOR / train.sum())
    method = Method(n_members=count, optimizer=adam, good_enough=GOOD_ENOUGH, **asdict(training))
    try:
        device = choose_device(device)
    except RuleSplitError as error:  # only `auto` gets this far, and these networks are small
        warnings.warn(f"training on the CPU: {error}", stacklevel=1)
        device = "cpu"
    fit = fit_ensemble(method, data, sample.seed, Runtime(device), name)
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

    least = min(float((a != b).mean()) for a, b in combinations(shuffled.T, 2))
    objections = {
        "two rules agree even on shuffled rows": least < APART,
        "the rules' gradients are not orthogonal": ensemble.dependence(x[held])[:, 0].mean()
        > MOST_COS2,
        "two rules read one signal": np.abs(
            np.triu(correlations(log_odds, validate.strata), 1)
        ).max()
        > ONE_SIGNAL,
    }
    objection = next((text for text, applies in objections.items() if applies), "")
    return Sharing(
        [member(index) for index in range(count)], least, objection, fit.objectives[fit.chosen]
    )
