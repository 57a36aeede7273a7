"""The sequential model, stated by the chance of going on."""

from pytensor.tensor import TensorVariable

from distreg.families.ordinal.sratio import Sratio


class Cratio(Sratio):
    """P(Y > k given Y >= k) = F(disc (mu - threshold[k])). With a symmetric link it equals sratio."""

    name = "cratio"

    def log_step(self, z: TensorVariable) -> tuple[TensorVariable, TensorVariable]:
        go, stop = super().log_step(-z)
        return stop, go
