"""Errors that a user can mend. The command line prints them without a traceback."""

import math
from numbers import Integral, Real


class RuleSplitError(ValueError):
    """Bad input or settings. The message names the cause."""


class DivergenceError(RuleSplitError):
    """The training loss stopped being a finite number."""


def require_count(name: str, value: object, minimum: int = 1) -> int:
    """Return `value` as an int, or refuse it unless it is a whole number of at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise RuleSplitError(f"{name} must be a whole number of at least {minimum}, got {value!r}")
    return int(value)


def require_number(name: str, value: object, positive: bool = False) -> float:
    """Return `value` as a float, or refuse it unless it is finite and not negative."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise RuleSplitError(f"{name} must be a finite number, got {value!r}")
    number = float(value)
    if number < 0 or (positive and number == 0):
        bound = "be greater than 0" if positive else "not be negative"
        raise RuleSplitError(f"{name} must {bound}, got {value!r}")
    return number


def require_share(name: str, value: object) -> float:
    """Return `value` as a float, or refuse it unless it is from 0 to 1."""
    if (share := require_number(name, value)) > 1:
        raise RuleSplitError(f"{name} must be from 0 to 1, got {value!r}")
    return share


def require_text(name: str, value: object) -> str:
    """Return `value`, or refuse it unless it is a string with something in it."""
    if not isinstance(value, str) or not value:
        raise RuleSplitError(f"{name} must be text, got {value!r}")
    return value


def require_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    """Refuse `value` unless it is one of `choices`."""
    if value not in choices:
        raise RuleSplitError(f"{name} must be one of {', '.join(map(str, choices))}; got {value!r}")
