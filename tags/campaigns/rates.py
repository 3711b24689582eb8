"""Shares of a group, and how far chance could have moved them."""

import math
from dataclasses import dataclass
from statistics import NormalDist

_Z_95 = NormalDist().inv_cdf(0.975)


@dataclass
class Rate:
    hits: int
    users: int

    @property
    def share(self) -> float:
        return self.hits / self.users if self.users else 0.0

    def bounds(self, z: float) -> tuple[float, float]:
        """Wilson's score interval, which holds for small groups and rates near 0 or 1."""
        middle = self.hits + z**2 / 2
        reach = z * math.sqrt(self.hits * (1 - self.share) + z**2 / 4)
        return (middle - reach) / (self.users + z**2), (middle + reach) / (self.users + z**2)


@dataclass
class Comparison:
    audience: Rate
    holdout: Rate

    @property
    def difference(self) -> float:
        return self.audience.share - self.holdout.share

    @property
    def interval(self) -> tuple[float, float]:
        """Newcombe's 95% interval for the difference, from the two rates' own."""
        (low, high), share = self.audience.bounds(_Z_95), self.audience.share
        (other_low, other_high), other = self.holdout.bounds(_Z_95), self.holdout.share
        return (
            self.difference - math.hypot(share - low, other_high - other),
            self.difference + math.hypot(high - share, other - other_low),
        )

    @property
    def direction(self) -> int:
        """1 if the audience did better, -1 if worse, and 0 if it could be chance."""
        low, high = self.interval
        return (low > 0) - (high < 0)
