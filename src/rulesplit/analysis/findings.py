"""Everything that a search of one table found. It holds no row, and it is what a folder stores."""

from dataclasses import dataclass

from rulesplit.analysis.sketch import Sketch
from rulesplit.search.rule_set import RuleSet
from rulesplit.search.scores import Score
from rulesplit.tables.schema import Name


@dataclass(frozen=True)
class Suspect:
    """A column that may be a leak. The data cannot say whether it is one.

    Attributes:
        column: its name.
        through: what gives the target away: its "value", "gaps", "prefix" or "order".
        alone: its score.
        others: the score of all the columns that are no suspects, if there are any.
        n_others: how many those are.
    """

    column: Name
    through: str
    alone: Score
    others: Score | None
    n_others: int


@dataclass(frozen=True)
class StandIn:
    """`columns` that carry the same signal as those of a rule that they can `replace`."""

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
    """The ordinary model as a blend of the rules, on column-shuffled rows.

    Attributes:
        shares: each rule's weight in the best non-negative blend of predictions. They sum to 1.
        agreement: how often the ordinary model gives each rule's label.
        explained: the share of the variance of its predictions that the blend accounts for.
    """

    shares: tuple[float, ...]
    agreement: tuple[float, ...]
    explained: float


@dataclass(frozen=True, eq=False)
class Findings:
    """The predictors of `rule_set` are the rules, then the partial rules, then any fallback.

    Attributes:
        names: all of the columns that the search was given, in order.
        sketches: one for each rule and partial rule; None if only its text is known.
        structure: what was seen of groups and time, in sentences.
        held_out: what the scores are for, such as "new groups".
        independent: whether the rules' columns vary freely, so that rows may be made up from them.
        missing: the marks for a missing cell, if the user gave them when the file was read.
    """

    target: str
    names: tuple[Name, ...]
    rule_set: RuleSet
    rules: tuple[Rule, ...]
    partial: tuple[Rule, ...]
    ordinary: Rule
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
    missing: tuple[str, ...] | None = None

    @property
    def described(self) -> tuple[Rule, ...]:
        return self.rules + self.partial

    @property
    def titles(self) -> list[str]:
        """What the rules and the partial rules are called."""
        kinds = ("Rule", self.rules), ("Partial rule", self.partial)
        return [f"{kind} {i + 1}" for kind, rules in kinds for i in range(len(rules))]

    @property
    def falls_back(self) -> bool:
        """Whether an ordinary model predicts, because there is no rule or the rules trail it."""
        return len(self.rule_set.predictors) > len(self.described)

    @property
    def deciding(self) -> list[int]:
        """The predictors whose mean is the model's prediction."""
        return [len(self.described)] if self.falls_back else list(range(len(self.rules)))
