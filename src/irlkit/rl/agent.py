"""What every RL method offers the loop, and the learners that hold it."""

from typing import Any

import torch
from torch import Tensor

from irlkit.core.learner import BaseLearner
from irlkit.core.types import Array
from irlkit.nets.actor import NetworkPolicy


class NetworkAgent(BaseLearner):
    """The parts of :class:`~irlkit.Agent` that follow from a config and a policy network."""

    net: Any

    @property
    def horizon(self) -> int:
        return int(self.config.horizon)

    @property
    def gamma(self) -> float:
        return float(self.config.gamma)

    @property
    def policy(self) -> NetworkPolicy:
        """A snapshot that takes the most likely action, without exploring."""
        return NetworkPolicy.snapshot(self.net)

    @torch.no_grad()
    def log_prob(self, obs: Array, actions: Array) -> Tensor:
        logs: Tensor = self.net.log_prob(obs, actions)
        return logs
