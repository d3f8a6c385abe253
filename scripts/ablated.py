"""Our method without the parts that have no setting, for scripts/ablations.sh."""

from rulesplit.training.local_independence import LocalIndependence


class WithoutEvenness(LocalIndependence):
    dropped = "unevenness"

    def extras(self, step: int, probes: int) -> dict:
        extras = super().extras(step, probes)
        extras.pop(self.dropped, None)
        return extras


class WithoutLogarithm(WithoutEvenness):
    dropped = "log_penalty"


class WithoutRest(WithoutEvenness):
    dropped = "rest"


class WithoutUnmixing(LocalIndependence):
    """Linear heads then get the whole weight of scarcity."""

    _unmixes = False
