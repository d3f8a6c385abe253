import numpy as np

from rulesplit.data.problems import PROBLEMS
from rulesplit.experiments.paper.baselines import Baselines


def test_baselines_fit_the_rows_and_only_the_svm_takes_an_even_subset():
    x, y = PROBLEMS["toy8d"].sampled_rows(1000, np.random.default_rng(0))
    fitted = {name: (model, score) for name, model, score in Baselines(svm_rows=400).fit(x, y, 0)}
    assert list(fitted) == ["logistic_regression", "decision_tree", "random_forest", "svm"]
    assert min(score for _, score in fitted.values()) > 0.98
    assert fitted["svm"][0].svc.n_support_.tolist() == [200, 200]
    svm, points = fitted["svm"][0], PROBLEMS["toy8d"].uniform(3000, np.random.default_rng(1))
    assert np.mean(svm.predict(points) == svm.svc.predict(points)) > 0.999
    assert fitted["decision_tree"][0].tree_.n_node_samples[0] == 2000
