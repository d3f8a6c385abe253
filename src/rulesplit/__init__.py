"""Split an ambiguous data set into the separate rules that each explain its labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rulesplit.explain.fidelity import local_fidelity, local_surrogates
    from rulesplit.explain.spheres import GrowingSpheres
    from rulesplit.find.act.audit import audit
    from rulesplit.find.estimators import RuleSplitClassifier, RuleSplitRegressor, load_model
    from rulesplit.training.ensemble import Ensemble

__all__ = [
    "Ensemble",
    "GrowingSpheres",
    "RuleSplitClassifier",
    "RuleSplitRegressor",
    "audit",
    "load_model",
    "local_fidelity",
    "local_surrogates",
]

# Loaded on first use: torch takes seconds to import, and `--help` and reports do not need it.
_HOMES = {
    "Ensemble": "rulesplit.training.ensemble",
    "audit": "rulesplit.find.act.audit",
    "RuleSplitClassifier": "rulesplit.find.estimators",
    "RuleSplitRegressor": "rulesplit.find.estimators",
    "load_model": "rulesplit.find.estimators",
    "GrowingSpheres": "rulesplit.explain.spheres",
    "local_fidelity": "rulesplit.explain.fidelity",
    "local_surrogates": "rulesplit.explain.fidelity",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
