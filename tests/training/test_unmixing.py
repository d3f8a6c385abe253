import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

from rulesplit.training.unmixing import unmix


def drawn(rng, count, free, strengths, classes=2):
    """Outputs of members that each lean only a little towards a rule, and the rules' labels."""
    rules = len(strengths)
    labels = np.repeat(rng.integers(classes, size=(count, 1)), rules, axis=1)
    labels[: round(free * count)] = rng.integers(classes, size=(round(free * count), rules))
    signs = 2 * labels[..., None] - 1 if classes == 2 else 2 * np.eye(classes)[labels]
    sources = signs * np.array(strengths)[:, None] + rng.normal(size=signs.shape)
    return (1 + 0.2 * np.eye(rules)) @ sources + 3, labels


def answers(found, z):
    z = (z.reshape(len(z), -1) @ found.weights + found.biases).reshape(z.shape)
    return z.argmax(2) if z.shape[2] > 1 else z[..., 0] > 0


@settings(max_examples=20)
@given(weak=st.floats(1.2, 2), strong=st.floats(2, 3), mix=st.floats(0.1, 0.5))
def test_each_rule_reaches_its_bayes_accuracy(weak, strong, mix):
    rng = np.random.default_rng(100)
    (z, y), (pool, _), (test, truth) = (
        drawn(rng, 6000, free, [weak, strong]) for free in (0, 2 * mix, 1)
    )
    found = unmix(z, y[:, 0], pool)
    accuracy = (answers(found, test) == truth).mean(0)
    assert accuracy == pytest.approx(norm.cdf([weak, strong]), abs=0.02)


@pytest.mark.parametrize(("rules", "classes"), [(3, 2), (2, 4), (4, 3)])
def test_many_rules_and_classes(rules, classes):
    rng = np.random.default_rng(100)
    (z, y), (pool, _), (test, truth) = (
        drawn(rng, 3000, free, [2.5] * rules, classes) for free in (0, 0.3, 1)
    )
    found = unmix(z, y[:, 0], pool)
    assert (answers(found, test) == truth).mean(0).min() > 0.98


@pytest.mark.parametrize("scale", [0, 1])
def test_members_that_are_copies_or_constant_give_finite_weights(scale):
    z, y = drawn(np.random.default_rng(100), 200, 0, [2, 2])
    z = scale * z[:, [0, 0]]
    found = unmix(z, y[:, 0], z)
    assert np.isfinite(found.weights).all()
    assert (answers(found, z) == y).mean() > 0.45 + 0.5 * scale
