"""How far apart two predicted times must be for their order to be trusted."""

from typing import Protocol

# For a result without a range: a whole program's, or one that 0.1.0 saved. As a fraction of the shorter time.
FLAT_ERROR = 0.10


class Ranged(Protocol):
    @property
    def time_us(self) -> float: ...

    @property
    def time_range_us(self) -> tuple[float, float] | None: ...


def pair_error(first: Ranged, second: Ranged) -> float:
    """The difference, as a fraction of the shorter time, up to which either time lies within the other's range."""
    shorter, longer = sorted((first, second), key=lambda x: x.time_us)
    may_be_slower = shorter.time_range_us[1] / shorter.time_us - 1 if shorter.time_range_us else FLAT_ERROR
    may_be_faster = longer.time_us / longer.time_range_us[0] - 1 if longer.time_range_us else FLAT_ERROR
    return max(may_be_slower, may_be_faster)


def within_error(first_us: float, second_us: float, error: float) -> bool:
    return max(first_us, second_us) <= min(first_us, second_us) * (1 + error)
