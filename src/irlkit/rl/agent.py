"""What every RL method offers the loop, and the learners that hold it."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from irlkit.core.learner import BaseLearner
from irlkit.core.types import Array
from irlkit.nets.actor import NetworkPolicy
from irlkit.nets.numpy_actor import NumpyActor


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

    @cached_property
    def acting(self) -> NumpyActor:
        """The live policy network, by its quickest route for a few observations."""
        return NumpyActor(self.net)

    @torch.no_grad()
    def log_prob(self, obs: Array, actions: Array) -> Tensor:
        logs: Tensor = self.net.log_prob(obs, actions)
        return logs
