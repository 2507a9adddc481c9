"""The policy network, and the snapshot of it that users call and save."""

from copy import deepcopy
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from irlkit.core.hardware import conv_dtype, default_device
from irlkit.core.spaces import as_batch
from irlkit.core.task import Task
from irlkit.core.types import Array, Json
from irlkit.nets.distributions import make_distribution
from irlkit.nets.layers import Conv, Dense
from irlkit.nets.tanh_mlp import TanhMLP
from irlkit.nets.torsos import Cnn, VectorTorso, make_torso


@dataclass(frozen=True)
class Architecture:
    """The shape of a policy network."""

    #: The torso for images.
    cnn: Cnn = "small"
    #: Widths of the tanh layers after the torso. The critic has its own.
    hidden: tuple[int, ...] = ()
    #: Whether to standardise vectors and to subtract the background from images.
    normalise: bool = True


class ActorCritic(nn.Module):
    """A shared torso, a head for π(a|s) and a head for V(s)."""

    def __init__(self, task: Task, architecture: Architecture) -> None:
        super().__init__()
        self.task, self.architecture = task, architecture
        self.torso = make_torso(
            task.observation_space, task.layout, architecture.normalise, architecture.cnn
        )
        self.distribution = make_distribution(task.action_space)
        sizes = (self.torso.features, *architecture.hidden)
        self.actor = TanhMLP(sizes, self.distribution.size, gain=0.01)
        self.critic = TanhMLP(sizes, 1, gain=1.0)
        # Small dense networks run faster on the CPU than a GPU can be handed them.
        self.device = (
            torch.device("cpu") if isinstance(self.torso, VectorTorso) else default_device()
        )
        self.to(self.device)

    def forward(self, x: Any) -> tuple[Tensor, Tensor]:
        """The distribution's parameters and V(s), from ``torso.prepare(obs)``."""
        features = self.torso.forward(x)
        return self.actor.forward(features), self.critic.forward(features).squeeze(1)

    def hidden_matrices(self) -> list[nn.Parameter]:
        """The weights of every layer but the two output layers."""
        hidden = (self.torso, *list(self.actor)[:-1], *list(self.critic)[:-1])
        return [p for part in hidden for p in part.parameters() if p.ndim > 1]

    def for_acting(self) -> Self:
        """A copy whose convolutional weights are cast once, and not at every step."""
        copy = deepcopy(self).requires_grad_(False)
        for layer in copy.modules():
            if isinstance(layer, Conv | Dense):
                layer.weight.data = layer.weight.to(conv_dtype(self.device))
        return copy

    def outputs(self, obs: Array) -> Tensor:
        """The distribution's parameters alone."""
        return self.actor.forward(self.torso.forward(self.torso.prepare(obs)))

    def log_prob(self, obs: Array, actions: Array) -> Tensor:
        """log π(a|s) for each pair."""
        chosen = self.distribution.prepare(actions, self.device)
        return self.distribution.forward(self.outputs(obs), chosen)[0]


class NetworkPolicy:
    """A frozen policy. Calling it takes the most likely action for each observation."""

    kind = "policy"

    def __init__(self, net: ActorCritic, rng: np.random.Generator | None = None) -> None:
        self.net, self.task, self._rng = net, net.task, rng

    @classmethod
    def snapshot(cls, net: ActorCritic) -> Self:
        """A copy of ``net`` that further training leaves alone."""
        return cls(deepcopy(net).requires_grad_(False))

    def sampling(self, seed: int = 0) -> Self:
        """The same policy, drawing its actions from π(·|s)."""
        return type(self)(self.net, np.random.default_rng(seed))

    @torch.inference_mode()
    def __call__(self, obs: Any) -> Array:
        outputs = self.net.outputs(as_batch(self.task.observation_space, obs))
        return self.net.distribution.choose(outputs, self._rng)

    def to_state(self) -> Json:
        """What :func:`~irlkit.save` writes."""
        return {
            "task": self.task.to_json(),
            "architecture": asdict(self.net.architecture),
            "weights": self.net.state_dict(),
            "rng": self._rng and self._rng.bit_generator.state,
        }

    @classmethod
    def from_state(cls, state: Json) -> Self:
        """Invert :meth:`to_state`."""
        shape = {**state["architecture"], "hidden": tuple(state["architecture"]["hidden"])}
        net = ActorCritic(Task.from_json(state["task"]), Architecture(**shape))
        net.load_state_dict(state["weights"])
        rng = None
        if state["rng"]:
            rng = np.random.default_rng()
            rng.bit_generator.state = state["rng"]
        return cls(net.requires_grad_(False), rng)
