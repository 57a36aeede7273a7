"""What a user can ask of the sampler."""

import os
from collections.abc import Mapping
from dataclasses import dataclass

from distreg.arguments import check_probability, whole_number
from distreg.errors import ArgumentError


@dataclass(frozen=True)
class Settings:
    """The arguments of ``Model.fit``, checked. None leaves the choice to the sampler."""

    chains: int = 4
    draws: int | None = None
    warmup: int | None = None
    cores: int | None = None
    target_accept: float | None = None
    init: Mapping[str, float] | None = None
    seed: int | None = None
    progress: bool = True

    def __post_init__(self) -> None:
        for name, least in {"chains": 1, "draws": 4, "warmup": 10, "cores": 1, "seed": 0}.items():
            if (value := getattr(self, name)) is not None or name == "chains":
                object.__setattr__(self, name, whole_number(name, value, least))
        if self.target_accept is not None:
            check_probability("target_accept", self.target_accept, 0.95)
        if self.init is not None and not isinstance(self.init, Mapping):
            raise ArgumentError(
                f'init must map parameter names to start values, as in {{"b_x": 0.5}}, not {self.init!r}. '
                "Leave it out to have them found from the data."
            )

    @property
    def threads(self) -> int:
        return self.cores or os.process_cpu_count() or 1
