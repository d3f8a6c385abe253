"""Reading model folders of format 1, in which every rule is a member of one masked network."""

from typing import Any

import numpy as np

from rulesplit.find.describe.findings import Findings, Mixture, Rule, Step
from rulesplit.find.search.rule_set import Network, Predictor, RuleSet
from rulesplit.find.search.targets import Classes
from rulesplit.tables.schema import Column
from rulesplit.tables.summary import Summary


def migrate_model(saved: dict[str, Any], arrays: dict[str, Any]) -> Findings:
    """Convert a format 1 model to `Findings`, dropping its stored rows and unused columns."""
    names = tuple(column["name"] for column in saved["columns"])
    set_aside = {
        n: c["aside"] for c in saved["columns"] if c["aside"] for n in c["parts"] or [c["name"]]
    }
    columns = [Column(**_tuples({k: c[k] for k in c if k != "aside"})) for c in saved["columns"]]

    def rule(fields: dict[str, Any]) -> Rule:
        importances = dict(zip(names, fields["importances"], strict=True))
        return Rule(**_tuples(fields | {"importances": importances}))

    rules, partial = (tuple(map(rule, saved[key])) for key in ("rules", "partial"))
    count = len(rules + partial)
    if not rules:  # the normal model predicts only if no rule does
        count += 1
    weights = {k.removeprefix("ensemble."): arrays[k] for k in arrays if k.startswith("ensemble.")}
    weights |= {k: weights[k][:count] for k in weights if k.startswith("members.")}
    sources = np.concatenate(
        [weights[f"box.{k}"] for k in ("numbers", "ranked", "flagged", "binned")]
    )
    seen = [np.unique(sources[mask[0]]).tolist() for mask in weights["members.mask"]]
    unseen = ~np.isin(np.arange(len(columns)), np.concatenate(seen))
    for key in ("centre", "radius", "medians", "varies"):
        weights[f"box.{key}"][unseen] = 0
    weights["box.knots"][unseen[weights["box.ranked"]]] = 0
    weights["box.edges"][unseen[weights["box.binned"]]] = 0

    checkpoint, predictors = {"table": True, "recipe": saved["recipe"]}, []
    for member, (own, described) in enumerate(
        zip(seen, [*rules, *partial, rule(saved["ordinary"])], strict=False)
    ):
        own.sort(key=lambda i: -described.importances[names[i]])
        network = Network(checkpoint, member, tuple(own), weights)
        predictors.append(Predictor(tuple((i,) for i in own), network, (1.0,), takes_any_code=True))
    summaries = [
        Summary.of(codes, c.named) for codes, c in zip(arrays["shuffled"].T, columns, strict=True)
    ]
    target = Classes(
        *(
            tuple(np.asarray(v).tolist())
            for v in (saved["classes"], arrays["class_counts"], arrays["learned"])
        )
    )
    return Findings(
        target=saved["target"],
        names=names,
        rule_set=RuleSet(tuple(columns), tuple(summaries), target, tuple(predictors)).only(
            range(count)
        ),
        rules=rules,
        partial=partial,
        normal=rule(saved["ordinary"]),
        sketches=(None,) * len(rules + partial),
        suspects=(),
        structure=(
            "This model is from a search that looked for no suspects, groups or time order.",
        ),
        held_out="held-out rows",
        set_aside=set_aside,
        signal=saved["signal"],
        steps=tuple(Step(**step) for step in saved["steps"]),
        mixture=Mixture(**_tuples(saved["mixture"])),
        disagreement=tuple(map(tuple, arrays["disagreement"].tolist())),
        independent=False,
        objective=saved["objective"],
        n_rows=sum(target.counts),
        n_searched=saved["n_training_rows"] + len(arrays["held_out_rows"]),
    )


def _tuples(fields: dict[str, Any]) -> dict[str, Any]:
    def frozen(value: Any) -> Any:
        return tuple(map(frozen, value)) if isinstance(value, list) else value

    return {key: frozen(value) for key, value in fields.items()}
