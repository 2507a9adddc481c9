"""The policy network, and the snapshot of it that users call and save."""

from copy import deepcopy
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from irlkit.core.hardware import conv_dtype, default_device
from irlkit.core.spaces import as_batch, is_discrete
from irlkit.core.task import Task
from irlkit.core.transitions import Transitions
from irlkit.core.types import Array, Json, Space
from irlkit.nets.categorical import Boltzmann, Categorical
from irlkit.nets.distributions import Distribution
from irlkit.nets.gaussian import ClippedNormal, NoisyTanh, SquashedNormal
from irlkit.nets.inputs import ImageInput
from irlkit.nets.layers import Conv, Dense
from irlkit.nets.relu_mlp import ReluMLP
from irlkit.nets.tanh_mlp import TanhMLP
from irlkit.nets.torsos import Cnn, VectorTorso, make_torso


@dataclass(frozen=True)
class Architecture:
    """The shape of a policy network."""

    #: The torso for images.
    cnn: Cnn = "small"
    #: Widths of the dense layers after the torso. The critic has its own.
    hidden: tuple[int, ...] = ()
    #: Whether to standardise vectors and to subtract the background from images.
    normalise: bool = True


class PolicyNetwork(nn.Module):
    """A torso, a head on its features, and the distribution that reads the head's outputs."""

    distribution: Distribution

    def __init__(self, task: Task, architecture: Architecture) -> None:
        super().__init__()
        self.task, self.architecture = task, architecture
        self.torso = make_torso(
            task.observation_space, task.layout, architecture.normalise, architecture.cnn
        )
        # Small dense networks run faster on the CPU than a GPU can be handed them.
        self.device = (
            torch.device("cpu") if isinstance(self.torso, VectorTorso) else default_device()
        )

    def head(self, features: Tensor) -> Tensor:
        """The distribution's parameters, from the torso's features."""
        raise NotImplementedError

    def features(self, obs: Array) -> Tensor:
        """What the torso makes of observations."""
        return self.torso.forward(self.torso.prepare(obs))  # type: ignore[no-any-return]

    def outputs(self, obs: Array) -> Tensor:
        """The distribution's parameters alone."""
        return self.head(self.features(obs))

    def log_prob(self, obs: Array, actions: Array) -> Tensor:
        """log π(a|s) for each pair."""
        chosen = self.distribution.prepare(actions, self.device)
        return self.distribution.forward(self.outputs(obs), chosen)[0]

    def cloning_loss(self, data: Transitions, rows: Array) -> Tensor:
        """−E[log π(a|s)] over the chosen steps."""
        assert data.actions is not None
        return -self.log_prob(data.obs(rows), data.actions[rows]).mean()

    def for_acting(self) -> Self:
        """A copy whose convolutions and background are cast once, and not at every step."""
        copy, dtype = deepcopy(self).requires_grad_(False), conv_dtype(self.device)
        for layer in copy.modules():
            if isinstance(layer, Conv | ImageInput):
                layer.to(dtype)
            elif isinstance(layer, Dense):
                layer.weight.data = layer.weight.to(dtype)
        return copy


def make_distribution(space: Space) -> Distribution:
    """The distribution that suits ``space``."""
    if is_discrete(space):
        return Categorical(space)
    if isinstance(space, spaces.Box) and space.low.dtype.kind == "f":
        return ClippedNormal(space)
    raise TypeError(f"Actions must be Discrete, MultiDiscrete or a Box of floats, not {space}.")


class ActorCritic(PolicyNetwork):
    """A shared torso, a head for π(a|s) and a head for V(s)."""

    def __init__(self, task: Task, architecture: Architecture) -> None:
        super().__init__(task, architecture)
        self.distribution = make_distribution(task.action_space)
        sizes = (self.torso.features, *architecture.hidden)
        self.actor = TanhMLP(sizes, self.distribution.size, gain=0.01)
        self.critic = TanhMLP(sizes, 1, gain=1.0)
        self.to(self.device)

    def head(self, features: Tensor) -> Tensor:
        return self.actor.forward(features)

    def forward(self, x: Any) -> tuple[Tensor, Tensor]:
        """The distribution's parameters and V(s), from ``torso.prepare(obs)``."""
        features = self.torso.forward(x)
        return self.actor.forward(features), self.critic.forward(features).squeeze(1)

    def policy_parameters(self) -> list[nn.Parameter]:
        """All but those of the head for V(s)."""
        parts = (self.torso, self.actor, self.distribution)
        return [p for part in parts for p in part.parameters()]

    def hidden_matrices(self) -> list[nn.Parameter]:
        """The weights of every layer but the two output layers."""
        hidden = (self.torso, *list(self.actor)[:-1], *list(self.critic)[:-1])
        return [p for part in hidden for p in part.parameters() if p.ndim > 1]


#: The distributions of off-policy learners, by the name under which a file records them.
DISTRIBUTIONS = {"boltzmann": Boltzmann, "squashed": SquashedNormal, "tanh": NoisyTanh}


class ReluActor(PolicyNetwork):
    """The policy of an off-policy learner: a torso, ReLU layers and one of ``DISTRIBUTIONS``."""

    def __init__(self, task: Task, architecture: Architecture, kind: str) -> None:
        super().__init__(task, architecture)
        self.kind, self.distribution = kind, DISTRIBUTIONS[kind](task.action_space)
        self.actor = ReluMLP((self.torso.features, *architecture.hidden, self.distribution.size))
        self.to(self.device)

    def head(self, features: Tensor) -> Tensor:
        return self.actor.forward(features)[0]


class NetworkPolicy:
    """A frozen policy. Calling it takes the most likely action for each observation."""

    kind = "policy"

    def __init__(self, net: PolicyNetwork, rng: np.random.Generator | None = None) -> None:
        self.net, self.task, self._rng = net, net.task, rng

    @classmethod
    def snapshot(cls, net: PolicyNetwork) -> Self:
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
        } | ({"distribution": self.net.kind} if isinstance(self.net, ReluActor) else {})

    @classmethod
    def from_state(cls, state: Json) -> Self:
        """Invert :meth:`to_state`."""
        shape = {**state["architecture"], "hidden": tuple(state["architecture"]["hidden"])}
        parts, kind = (
            (Task.from_json(state["task"]), Architecture(**shape)),
            state.get("distribution"),
        )
        net = ReluActor(*parts, kind) if kind else ActorCritic(*parts)
        net.load_state_dict(state["weights"])
        rng = None
        if state["rng"]:
            rng = np.random.default_rng()
            rng.bit_generator.state = state["rng"]
        return cls(net.requires_grad_(False), rng)
