"""From a head's values to rewards."""

from dataclasses import dataclass
from typing import TypeVar

from torch import Tensor

from irlkit.core.types import Array

#: Enough to keep states in order, and too little for an agent to chase.
SLOPE_ABOVE_CEILING = 1e-3
Values = TypeVar("Values", Array, Tensor)


@dataclass(frozen=True)
class Scale:
    """Turns values of g into rewards, in NumPy or in torch."""

    ceiling: float
    mean: float
    std: float
    clip: float
    gamma: float
    #: What each step after a termination earns beyond the last state's reward.
    bonus: float

    def capped(self, g: Values) -> Values:
        """g, flattened above the ceiling but still in order."""
        below = g.clip(max=self.ceiling)
        capped: Values = below + SLOPE_ABOVE_CEILING * (g - below)
        return capped

    def step(self, g: Values) -> Values:
        """The reward of a step from g(s)."""
        standard: Values = (self.capped(g) - self.mean) / self.std
        return standard.clip(-self.clip, self.clip)

    def ending(self, next_g: Values) -> Values:
        """The value of staying for ever in the state that ends an episode, from g(s′)."""
        return (self.step(next_g) + self.bonus) * (self.gamma / (1 - self.gamma))
