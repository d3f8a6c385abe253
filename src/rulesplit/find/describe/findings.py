"""The results of a search, as a model folder stores them. They hold no training row."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from numbers import Integral

from rulesplit.encoders.views import View
from rulesplit.errors import RuleSplitError
from rulesplit.find.describe.sketch import Sketch
from rulesplit.find.search.linear import Linear
from rulesplit.find.search.rule_set import RuleSet
from rulesplit.find.search.scores import Score
from rulesplit.tables.fingerprint import Fingerprint
from rulesplit.tables.schema import Name, listing


@dataclass(frozen=True)
class Suspect:
    """A column that may be a leak. Only someone who knows how it was recorded can be sure.

    Attributes:
        column: its name. A view of images is named for what it shows, such as "border".
        through: what gives the target away: its "value", "gaps", "prefix" or "order"; "recoding"
            if it is a coarser form of the target; or a kind of view, such as "words".
        alone: its score, together with its partners if it has any.
        others: the score of all the columns that are no suspects, if there are any.
        n_others: how many those are.
        detail: the formula, or the rows that are given away, in words.
        kind: "exact" if it all but determines the target, alone or with its partners; "partial" if
            it gives away some rows, one class or part of every answer; "strong" if it does as well
            as all the other columns together, which a true cause can do too.
        partners: the other columns of its formula. Each of them is a suspect too.
        copies: other columns that carry the same signal. Those of an exact or partial suspect are
            suspects too. A strong family has one suspect, its best column.
        view: for a text or an image, the view's name in rules and in the ranking.
    """

    column: Name
    through: str
    alone: Score
    others: Score | None
    n_others: int
    detail: str = ""
    kind: str = "strong"  # the only test behind a folder of format 3
    partners: tuple[Name, ...] = ()
    copies: tuple[Name, ...] = ()
    view: str = ""

    @property
    def names(self) -> tuple[Name, ...]:
        """Its name in rules, and those of its copies."""
        return (self.view or self.column, *self.copies)


@dataclass(frozen=True)
class StandIn:
    """Other `columns` that carry the same signal as the rule's columns in `replace`."""

    columns: tuple[Name, ...]
    replace: tuple[Name, ...]


@dataclass(frozen=True)
class Rule:
    """One rule. Columns go by name if the table had names, or else by index.

    Attributes:
        columns: the columns that it depends on, strongest first.
        importances: for every column, the mean change in probability when it alone is redrawn.
        train_accuracy: its accuracy on the rows that it was fitted to.
        held_out_accuracy: its cross-validated accuracy.
        balanced_accuracy: the same, as a mean over the classes.
        shares_columns: whether it comes from local independence training, or has its own columns.
        sketch: a few readable lines that imitate it.
        fidelity: how often the sketch gives the rule's label, on the table's rows.
        shuffled_fidelity: the same on column-shuffled rows.
        score: its cross-validated AUC or R². A folder of format 1 has none.
        stand_ins: other columns that would do as well.
    """

    columns: tuple[Name, ...]
    importances: dict[Name, float]
    train_accuracy: float
    held_out_accuracy: float
    balanced_accuracy: float
    shares_columns: bool
    sketch: str
    fidelity: float
    shuffled_fidelity: float
    score: Score | None = None
    stand_ins: tuple[StandIn, ...] = ()

    @property
    def with_stand_ins(self) -> tuple[Name, ...]:
        """All of the columns that carry its signal."""
        return self.columns + tuple(name for each in self.stand_ins for name in each.columns)


@dataclass(frozen=True)
class Step:
    """A set of rules that was tried.

    Attributes:
        size: the number of rules.
        sharing: whether some of them share columns.
        accuracy: the worst rule's balanced accuracy when held out.
        disagreement: how often the two most alike differ on column-shuffled rows.
        objection: why the set was refused, or "".
    """

    size: int
    sharing: bool
    accuracy: float
    disagreement: float | None
    objection: str


@dataclass(frozen=True)
class Mixture:
    """The normal model as a blend of the rules, on column-shuffled rows.

    Attributes:
        shares: each rule's weight in the best non-negative blend of predictions. They sum to 1.
        agreement: how often the normal model gives each rule's label.
        explained: the share of the variance of its predictions that the blend accounts for.
    """

    shares: tuple[float, ...]
    agreement: tuple[float, ...]
    explained: float


@dataclass(frozen=True)
class Reliance:
    """A model's reliance on one rule.

    Attributes:
        share: how much of the model's lead over chance is lost if the rule's columns are
            permuted, or NaN if it has no lead.
        broken: its balanced accuracy or R² with those columns permuted.
        changed: the share of its answers that change.
    """

    share: float
    broken: Score
    changed: float


@dataclass(frozen=True)
class Link:
    """How a `pair` of rules agreed in cross-validation. See `links.py`.

    Attributes:
        balance: the weights that make the classes equally common in their probabilities.
        weights: the coefficients of the linear function that gives the expected agreement.
        strength: their mean agreement, less that of unrelated rules.
        spread, error: the residual's standard deviation, and the standard error of its mean.
        same: how often they gave the same answer.
    """

    pair: tuple[int, int]
    balance: tuple[float, ...]
    weights: tuple[float, ...]
    strength: float
    spread: float
    error: float
    same: float


@dataclass(frozen=True, eq=False)
class Findings:
    """The results of one search.

    The predictors of `rule_set` are the rules, then the partial rules, then any normal model.

    Attributes:
        names: all of the columns that the search was given, in order.
        sketches: one for each rule and partial rule; None if only its text is known.
        structure: what was seen of groups and time, in sentences.
        held_out: what the scores are for, such as "new groups".
        independent: whether the rules' columns vary freely, so that rows may be made up from them.
        normal_reliance: the normal model's score, and its reliance on each described rule.
        links: one for each pair of `compared` rules that agree. A folder of format 1 has None.
        ranking: each column and its score alone, best first. A numeric target goes by its ranks.
        views: the views of texts and images that the predictors read.
        telling: for some views, the words or measures that point to each class.
        fingerprint: a summary of the labelled rows, by which they can be recognised together.
        has_blend: whether the last predictor is only for comparison. See `baseline`.
    """

    target: str
    names: tuple[Name, ...]
    rule_set: RuleSet
    rules: tuple[Rule, ...]
    partial: tuple[Rule, ...]
    normal: Rule
    sketches: tuple[Sketch | None, ...]
    suspects: tuple[Suspect, ...]
    structure: tuple[str, ...]
    held_out: str
    set_aside: dict[Name, str]
    signal: str
    steps: tuple[Step, ...]
    mixture: Mixture
    disagreement: tuple[tuple[float, ...], ...]
    independent: bool
    objective: float
    n_rows: int
    n_searched: int
    normal_reliance: tuple[Score, tuple[Reliance, ...]] | None = None
    links: tuple[Link, ...] | None = None
    ranking: tuple[tuple[Name, float], ...] = ()
    views: tuple[View, ...] = ()
    telling: dict[str, dict[str, str]] = field(default_factory=dict)
    fingerprint: Fingerprint | None = None
    has_blend: bool = False

    @property
    def on_features(self) -> bool:
        """Whether the rules are weighted sums of an encoder's features."""
        return any(isinstance(each.function, Linear) for each in self.rule_set.predictors)

    def sources(self, names: Iterable[Name]) -> list[Name]:
        """The table's own columns behind these, some of which may be views."""
        behind = {name: view.source for view in self.views for name in view.names}
        return list(dict.fromkeys(behind.get(str(name), name) for name in names))

    def columns_read(self, members: Iterable[int]) -> list[Name]:
        """The table's own columns that these predictors need."""
        return self.sources(self._names_read(members))

    def views_read(self, members: Iterable[int]) -> tuple[View, ...]:
        read = set(self._names_read(members))
        return tuple(view for view in self.views if read.intersection(view.names))

    def _names_read(self, members: Iterable[int]) -> list[Name]:
        columns = self.rule_set.columns
        return [name for i in self.rule_set.read_by(members) for name in columns[i].names]

    def reads(self, member: int, most: int = 12) -> str:
        """Name a rule's columns, or count its features, for use in a sentence."""
        columns = self.described[member].columns
        return f"{len(columns):,} features" if self.on_features else listing(columns, most)

    @property
    def described(self) -> tuple[Rule, ...]:
        return self.rules + self.partial

    @property
    def titles(self) -> list[str]:
        """The heading of each rule and partial rule, numbered in one sequence."""
        count = len(self.rules)
        return [
            f"{'Rule' if i < count else 'Partial rule'} {i + 1}" for i in range(len(self.described))
        ]

    @property
    def contenders(self) -> list[int]:
        """The positions of the rules, and of the best model without suspects, even if partial."""
        suspects = {name for each in self.suspects for name in each.names}
        clean = [i for i, rule in enumerate(self.described) if suspects.isdisjoint(rule.columns)]
        return sorted({*range(len(self.rules)), *clean[:1]})

    @property
    def compared(self) -> list[int]:
        """The members to monitor: the contenders, or if under two, the first two described."""
        return self.contenders if self.contenders[1:] else list(range(len(self.described)))[:2]

    @property
    def falls_back(self) -> bool:
        """Whether a normal model predicts, because there is no rule or the rules trail it."""
        return len(self.rule_set.predictors) > len(self.described) and not self.has_blend

    @property
    def baseline(self) -> int | None:
        """The normal model to weigh the rules against: the fallback, or one on their columns."""
        return len(self.described) if self.falls_back or self.has_blend else None

    @property
    def deciding(self) -> list[int]:
        """The predictors whose mean is the model's prediction."""
        return [len(self.described)] if self.falls_back else list(range(len(self.rules)))

    def member(self, rule: Rule | int) -> int:
        """The position in `described` of a rule, given as a `Rule` or by its number from 1."""
        count = len(self.described)
        if isinstance(rule, Rule) and rule in self.described:
            return self.described.index(rule)
        if isinstance(rule, Integral) and 1 <= int(rule) <= count:
            return int(rule) - 1
        known = (
            f"the rules and partial rules count from 1 to {count}" if count else "none was found"
        )
        name = "such rule in this model" if isinstance(rule, Rule) else f"rule {rule!r}"
        raise RuleSplitError(f"there is no {name}: {known}")

    def with_verdict_of(self, other: "Findings") -> "Findings":
        """These rules, with the suspects and the ranking that a search of the columns gave."""
        verdict = {name: getattr(other, name) for name in ("suspects", "ranking", "telling")}
        return replace(self, set_aside=other.set_aside, **verdict)

    def only(self, member: int) -> "Findings":
        """Return findings that hold only this rule."""
        rule = replace(self.described[member], stand_ins=())
        return replace(
            self,
            rule_set=self.rule_set.only([member]),
            rules=(rule,),
            partial=(),
            normal=rule,
            sketches=(self.sketches[member],),
            suspects=tuple(each for each in self.suspects if each.names[0] in rule.columns),
            steps=(),
            ranking=(),
            mixture=Mixture((1.0,), (1.0,), 1.0),
            disagreement=((0.0,),),
            normal_reliance=None,
            links=(),
            views=self.views_read([member]),
            telling={},
            has_blend=False,
        )
