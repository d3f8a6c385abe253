"""Our method without the two parts that have no setting, for scripts/ablations.sh."""

from rulesplit.training.local_independence import LocalIndependence


class WithoutEvenness(LocalIndependence):
    def evenness(self, done: float) -> float:
        return 0.0


class WithoutUnmixing(LocalIndependence):
    """Linear heads then get the whole weight of scarcity."""

    _unmixes = False
