"""Counting and fitting the rules in an encoder's features. docs/items.md gives the method."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

import numpy as np
from scipy.linalg import eigvalsh, null_space
from scipy.optimize import linear_sum_assignment

from rulesplit.arrays import Flags, Floats, Ints
from rulesplit.find.search.linear import Linear, with_slack
from rulesplit.find.search.scores import critical
from rulesplit.tables.sizes import FEWEST_UNLABELLED
from rulesplit.training.conflict import CONVINCING, conflict_evidence, principal_components

PUSH = (4.5, 12), (0.12, 1.12)  # the scarcity weight rises with the evidence of conflict
FOLDS, MOST_RULES = 3, 4
SLACK_AXES = 64
WIDER = 1.15  # times the variance, by which a new rule's direction must grow on the unlabelled rows
ECHO = 1 / 6  # features are not additive, so this share of one direction's growth shows in others
ONE_RULE = "one of these only copies or blends the others"
SHIFT = "the unlabelled rows differ as a whole, which is enough to part these"
SHIFTED = 0.02  # the mean squared shift of the standardised features, beyond what chance gives
AGREED = 1 / 3  # of the unlabelled rows, under which two rules are mirror images
BEYOND_SHIFT = 5.0  # the evidence of conflict that is needed where the rows are shifted
NO_FIT = "one of these does not predict the labels"


@dataclass(frozen=True, eq=False)
class Trial:
    """Rules fitted to all rows, and their raw outputs (rules, rows, outputs) on unseen ones."""

    rules: list[Linear]
    labelled: Floats
    unlabelled: Floats
    growth: Floats  # see `_growth`
    objection: str = ""

    def dissent(self) -> tuple[float, float]:
        """How much more often on unlabelled rows a rule opposes all the others, if they agree.

        This is the least for any rule, with its standard error.
        """
        excesses = []
        for rule in range(len(self.rules)):
            rates = []
            for raw in (self.unlabelled, self.labelled):
                answers = _answers(raw)
                others = np.delete(answers, rule, 0)
                opposed = (answers[rule] != others[0])[(others == others[0]).all(0)]
                rate = (opposed.sum() + 1) / (len(opposed) + 2)
                rates.append((rate, rate * (1 - rate) / (len(opposed) + 2)))
            excesses.append((rates[0][0] - rates[1][0], np.sqrt(rates[0][1] + rates[1][1])))
        return min(excesses)


@dataclass(frozen=True, eq=False)
class FeatureSearch:
    """Labelled rows with the fold of each, and unlabelled rows."""

    x: Floats
    y: Ints
    fold: Ints
    unlabelled: Floats
    seed: int
    device: str

    @cached_property
    def evidence(self) -> float:
        if len(self.unlabelled) < FEWEST_UNLABELLED:
            return 0.0
        return conflict_evidence(self.x, self.y, self.unlabelled, self.seed)

    def count_rules(
        self,
        wanted: int | None,
        predicts: Callable[[Floats], bool],
        progress: Callable[[str], None],
    ) -> list[Trial]:
        """One rule, then two and more until a set is refused."""
        trials = [self.trial(1)]
        if len(self.unlabelled) < FEWEST_UNLABELLED or not predicts(trials[0].labelled[0]):
            return trials
        if not wanted and self.evidence <= CONVINCING:
            return trials
        if wanted == 1:
            return trials
        for size in [wanted] if wanted else count(2):
            progress(f"Training {size} rules on the features")
            trial = self.trial(size)
            excess, error = trial.dissent()
            objection = "" if all(map(predicts, trial.labelled)) else NO_FIT
            if excess < critical() * error or not self._widens(trial):
                objection = objection or ONE_RULE
            if self._only_shifted(trial):
                objection = objection or SHIFT
            trials.append(replace(trial, objection=objection))
            if objection or size == MOST_RULES:
                break
        return trials

    def trial(self, size: int) -> Trial:
        everything = slice(None)
        fitted, decay = self._fit(size, everything, everything, attempts=min(size, 2))
        rules = [with_slack(each.weights, self.x, self._slack_axes, decay) for each in fitted]
        turn = np.arange(len(self.unlabelled)) % FOLDS
        outputs = [np.array([rule(rows) for rule in rules]) for rows in (self.x, self.unlabelled)]
        # Several rules differ most on the unlabelled rows. One rule may have none of those.
        matched_on = self.unlabelled if size > 1 else self.x
        own, growth = np.array([rule(matched_on) for rule in rules]), []
        for fold in range(FOLDS):
            others = self._fit(size, self.fold != fold, turn != fold, attempts=1)[0]
            if size > 1:
                held, pool = self.fold == fold, self.unlabelled[turn == fold]
                growth.append(_growth(others, self.x[held], self.y[held], pool))
            # Members come in any order. Each stands for the rule that it is most like.
            theirs = np.array([rule(matched_on) for rule in others])
            likeness = np.corrcoef(own.reshape(size, -1), theirs.reshape(size, -1))[:size, size:]
            order = linear_sum_assignment(np.nan_to_num(likeness), maximize=True)[1]
            for raw, rows, part in zip(
                outputs, (self.x, self.unlabelled), (self.fold, turn), strict=True
            ):
                raw[:, part == fold] = [others[i](rows[part == fold]) for i in order]
        return Trial(rules, outputs[0], outputs[1], np.sum(growth, 0) / FOLDS)

    def _fit(
        self, size: int, labelled: Flags | slice, unlabelled: Flags | slice, attempts: int
    ) -> tuple[list[Linear], float]:
        """The rules, with no slack, and the weight decay that they were trained with."""
        from rulesplit.data.rows import RowsDataModule
        from rulesplit.training.fit import Method, fit_ensemble
        from rulesplit.training.runtime import Runtime

        x, y, pool = self.x[labelled], self.y[labelled], self.unlabelled[unlabelled]
        data = RowsDataModule(x, y, seed=self.seed, unlabelled=pool)
        method = Method(n_members=size, wide=True, steps=400, learning_rate=0.03, attempts=attempts)
        # The tests of a further rule assume these settings. With `train`'s, blends pass for rules.
        push = float(np.interp(self.evidence, *PUSH))
        method = method.changed(scarcity_weight=push, scarcity_ramp=(0.2, 0.5), logit_weight=0)
        method = method.changed(unmixing=1)  # the conflict is already tested, on all folds
        method = method if size > 1 else method.normal()
        ensemble = fit_ensemble(method, data, self.seed, Runtime(self.device)).ensemble.double()

        # The members are affine, so the centre and a small step along each column give them away.
        centre, step = ensemble.box.centre.numpy(), ensemble.box.radius.numpy() + 1e-300
        z = ensemble.log_odds(np.vstack([centre, centre + np.diag(step)]))
        z = np.stack([-z / 2, z / 2], axis=2) if z.ndim == 2 else z
        slopes = (z[1:] - z[0]) / step[:, None, None]
        weights = np.zeros((len(centre) + 1, size, self.y.max() + 1))
        weights[..., data.classes] = np.vstack([slopes, z[:1] - np.tensordot(centre, slopes, 1)])
        no_slack = np.zeros((len(weights), 0), np.float32)
        return [Linear(each, no_slack) for each in weights.swapaxes(0, 1)], ensemble.decay

    @cached_property
    def _slack_axes(self) -> Floats:
        """Principal components, scaled as `Box.standardise` scales the columns."""
        rows = np.vstack([self.x, self.unlabelled])[:: 1 + len(self.x) // 2000]
        return np.asarray(principal_components(rows, SLACK_AXES)[1] * np.sqrt(10 / rows.shape[1]))

    def _only_shifted(self, trial: Trial) -> bool:
        """Whether the unlabelled rows come from elsewhere, and that alone may part the rules.

        There, one rule plus or minus anything new looks like two. But a shift gives only modest
        evidence of conflict, unless it is so large that the two are mirror images.
        """
        spread = (self.x.var(0) + self.unlabelled.var(0)) / 2 + 1e-12
        moved = np.mean((self.unlabelled.mean(0) - self.x.mean(0)) ** 2 / spread)
        if moved < SHIFTED + 1 / len(self.x) + 1 / len(self.unlabelled):
            return False
        first, *others = _answers(trial.unlabelled)
        mirrored = min(np.mean(first == each) for each in others) < AGREED
        return bool(mirrored or self.evidence < BEYOND_SHIFT)

    def _widens(self, trial: Trial) -> bool:
        """Whether the unlabelled rows spread out in more directions than one rule fewer explains.

        Copies and blends of rules also disagree more on rows that are merely harder, such as
        blurred ones. But what tells them apart is noise, which is no wider there.
        """
        # Rows that vary more in every way show no second rule.
        spread = np.median((self.unlabelled.var(0) + 1e-12) / (self.x.var(0) + 1e-12))
        explained = (len(trial.rules) - 2) * self.y.max()
        echo = ECHO * (trial.growth[0] - 1) if explained else 0
        return bool(trial.growth[explained] > WIDER * max(1, spread) + echo)


def _answers(raw: Floats) -> Ints:
    return np.asarray(raw.argmax(2) if raw.shape[2] > 1 else raw[..., 0] > 0, int)


def _growth(rules: list[Linear], x: Floats, y: Ints, unlabelled: Floats) -> Floats:
    """The variance on unlabelled rows over that on labelled ones, in falling order.

    It is taken along each direction of the rules' logits in which the labelled classes do not
    differ. With K classes, each rule after the first has K − 1 of those.
    """
    classes = rules[0].weights.shape[1]
    axes = np.hstack([rule.weights[:-1] @ null_space(np.ones((1, classes))) for rule in rules])
    between = (np.eye(classes)[y] - np.eye(classes)[y].mean(0)).T @ x @ axes
    axes = axes @ np.linalg.svd(between)[2][classes - 1 :].T
    pool, labelled = ((rows - rows.mean(0)) @ axes for rows in (unlabelled, x))
    ridge = 1e-9 * np.eye(axes.shape[1])
    ratios = eigvalsh(pool.T @ pool / len(pool) + ridge, labelled.T @ labelled / len(x) + ridge)
    return np.asarray(ratios[::-1])
