"""Our method without the two parts that have no setting, for scripts/ablations.sh."""

from rulesplit.training.local_independence import LocalIndependence


class WithoutEvenness(LocalIndependence):
    def extras(self, step: int, probes: int) -> dict:
        extras = super().extras(step, probes)
        extras.pop("unevenness", None)
        return extras


class WithoutUnmixing(LocalIndependence):
    """Linear heads then get the whole weight of scarcity."""

    _unmixes = False
