"""What DQN, SAC and DDPG share: a replay, when to update, and minibatches with n-step targets."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from irlkit.core.config import check
from irlkit.core.hardware import seeded
from irlkit.core.protocols import RewardView
from irlkit.core.spaces import random_actions
from irlkit.core.task import Layout, Task
from irlkit.core.transitions import Transitions
from irlkit.core.types import AnyEnv, Array, Metrics, Space
from irlkit.data.replay import Replay, Sample, n_step_sample
from irlkit.functional.returns import Schedule, decay
from irlkit.nets.actor import Architecture, ReluActor
from irlkit.nets.inputs import to_tensor
from irlkit.nets.optimizer import Optimizer, Target
from irlkit.nets.relu_mlp import ReluMLP
from irlkit.nets.torsos import Cnn, VectorTorso
from irlkit.rl.agent import NetworkAgent

#: Steps, and values of observations, that are sampled and viewed at once, at most.
SAMPLE_STEPS, SAMPLE_VALUES = 2**16, 2**25
#: Network inputs that are prepared at once: few enough to stay in the cache.
PREPARED_VALUES = 2**17
#: Smaller batches wait, and update the statistics of the inputs together.
OBSERVE_EVERY = 64


@dataclass(frozen=True)
class OffPolicyConfig:
    """Settings that DQN, SAC and DDPG share. Fields left at None are chosen from the spaces."""

    #: Steps in each environment between rounds of updates.
    horizon: int | None = None
    #: Gradient steps for each environment step, however many environments there are.
    updates_per_step: float | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    lr_schedule: Schedule | None = None
    gamma: float = 0.99
    #: Rewards in a target before it bootstraps. A sum also stops where its rollout does.
    n_step: int | None = None
    #: The share of the way that the target networks move at each update.
    target_rate: float | None = None
    replay_steps: int | None = None
    #: Steps of uniformly random actions before the first update.
    warmup_steps: int | None = None
    #: Multiplies the rewards.
    reward_scale: float = 1.0
    cnn: Cnn = "small"
    #: Widths of the ReLU layers after the torso.
    hidden: tuple[int, ...] | None = None
    #: Standardise vectors, and subtract the background from images.
    normalise: bool = True

    def __post_init__(self) -> None:
        positive = "horizon updates_per_step batch_size learning_rate n_step target_rate"
        check(self, f"{positive} replay_steps reward_scale", fractions="gamma target_rate")


def off_policy_defaults(task: Task, **on_vectors: Any) -> dict[str, Any]:
    """Values for the unset fields of :class:`OffPolicyConfig`, given a method's own."""
    if _has_image(task.observation_space):
        return on_vectors | {
            "horizon": 32, "updates_per_step": 1 / 16, "batch_size": 64, "learning_rate": 5e-4,
            "n_step": 3, "target_rate": 0.02, "replay_steps": 50_000, "warmup_steps": 1000,
            "hidden": (128,),
        }  # fmt: skip
    return {"replay_steps": 1_000_000, "warmup_steps": 1000} | on_vectors


def _has_image(space: Space) -> bool:
    if isinstance(space, spaces.Dict):
        return any(map(_has_image, space.values()))
    return Layout.of(space).image is not None


class Minibatch(NamedTuple):
    """A :class:`Sample` as tensors. ``x`` and ``next_x`` are prepared for the torso."""

    x: Any
    actions: Tensor
    returns: Tensor
    next_x: Any
    discounts: Tensor


class OffPolicy(NetworkAgent):
    """Learns from a replay of raw steps, which pass through the view when they are sampled.

    A method defines ``improve``. Its critic alone trains the torso, which the actor also reads.
    """

    #: What training has found, as opposed to what it has seen.
    learned: ClassVar[tuple[str, ...]] = ("net", "critic", "optimizer", "target", "updates")
    state: ClassVar[tuple[str, ...]] = (*learned, "replay", "owed", "rng", "steps")
    net: ReluActor

    def __init__(
        self, env: AnyEnv | Task, config: Any, seed: int, distribution: str, critics: int
    ) -> None:
        """With 0 ``critics``, the policy's outputs are themselves the action values."""
        super().__init__(env, seed)
        self.config = c = config
        self.discrete = distribution == "boltzmann"
        with seeded(seed):
            shape = Architecture(c.cnn, tuple(c.hidden), c.normalise)
            self.net = net = ReluActor(self.task, shape, distribution)
            actions = 0 if self.discrete else spaces.flatdim(self.task.action_space)
            values = net.distribution.size if self.discrete else 1
            sizes = (net.torso.features + actions, *c.hidden, values)
            self.critic = ReluMLP(sizes, critics).to(net.device) if critics else net.actor
        if actions and not isinstance(net.torso, VectorTorso):
            # Beside hundreds of features, the actions would start too faint for Q to notice.
            self.critic.layers[0][0].data[:, -actions:] *= (sizes[0] / actions) ** 0.5
        # A module finds its children slowly, and these are read dozens of times in an update.
        self.torso, self.actor, self.distribution = net.torso, net.actor, net.distribution
        self._width = spaces.flatdim(self.task.observation_space)
        trained = nn.ModuleList([net.torso, self.critic])
        self.optimizer = Optimizer(trained.parameters(), c.learning_rate)
        self.target = Target(trained, self.optimizer)
        self.target_torso: Any
        self.target_critic: Any
        self.target_torso, self.target_critic = self.target.net
        self.replay = Replay(c.replay_steps)
        #: Gradient steps taken, and the fraction of one that is due.
        self.updates, self.owed = 0, 0.0
        self._mixed: tuple[Transitions, int] | None = None

    def improve(self, batch: Minibatch, lr_decay: float) -> dict[str, Tensor]:
        """Take one gradient step, with autograd off. The means of the result are logged."""
        raise NotImplementedError

    @property
    def warming_up(self) -> bool:
        """Whether actions are still uniformly random."""
        return not self.updates and self.steps < self.config.warmup_steps

    def act(self, obs: Array) -> tuple[Array, dict[str, Array]]:
        if self.warming_up:
            return random_actions(self.task.action_space, len(obs), self.rng), {}
        return self.distribution.choose(self.acting.outputs(obs), self.rng), {}

    @torch.no_grad()
    def q_values(self, obs: Array, actions: Array) -> Array:
        """Q(s, a) for each pair, in units of the scaled reward: the least of the critics'."""
        features = self.net.features(obs)
        chosen = self.distribution.prepare(actions, self.net.device)
        if self.discrete:
            values = self.critic.forward(features).amin(0).gather(1, chosen)
        else:
            values = self.critic.forward(torch.cat([features, chosen], 1)).amin(0)
        return values[:, 0].numpy(force=True)

    def remember(self, batch: Transitions) -> None:
        """Add experience to the replay, such as demonstrations. It does not count as steps."""
        if not len(batch):
            return
        if batch.actions is None:
            raise ValueError(f"{type(self).__name__} cannot replay steps that have no actions.")
        if batch.rewards is None:
            batch = replace(batch, rewards=np.full(len(batch), np.nan, np.float32))
        if len(batch.frames) > 2 * batch.index.size:
            # Rows taken from a larger whole come with all of its frames.
            batch = batch.compact()
        self.replay.add(batch)
        if len(batch) >= min(OBSERVE_EVERY, self.replay.written):
            self.torso.observe(batch.frames)
        elif self.replay.written % OBSERVE_EVERY < len(batch):
            self.torso.observe(self.replay.latest(OBSERVE_EVERY).frames)

    def mix(self, data: Transitions, share: float) -> None:
        """Fill ``share`` of every minibatch from ``data``, with its own rewards and no view.

        A checkpoint does not hold ``data``, so call this wherever the learner is built.
        """
        if not 0 < (rows := round(share * self.config.batch_size)) < self.config.batch_size:
            raise ValueError(f"A share of {share} leaves no rows of a minibatch to one side.")
        if not len(data) or data.actions is None or data.rewards is None:
            raise ValueError("Experience to mix in needs steps with actions and rewards.")
        self._mixed = data, rows

    def start_from(self, other: Self) -> None:
        """Copy the networks and optimisers of a learner of the same shape, but not its replay."""
        other.task.require_same_spaces(self.task, f"The trained {type(other).__name__}")
        if type(other) is not type(self) or other.net.architecture != self.net.architecture:
            raise ValueError(
                f"A {type(self).__name__} with {self.net.architecture} cannot start from a "
                f"{type(other).__name__} with {other.net.architecture}."
            )
        theirs = other.state_dict()
        self.load_state_dict(self.state_dict() | {name: theirs[name] for name in self.learned})

    def learn(self, batch: Transitions, view: RewardView | None = None) -> Metrics:
        self.remember(batch)
        self.steps += len(batch)
        if self.warming_up:
            return {}
        count, self.owed = divmod(self.owed + len(batch) * self.config.updates_per_step, 1)
        return self.update(int(count), view)

    def update(self, count: int, view: RewardView | None = None) -> Metrics:
        """Take ``count`` gradient steps on the replay, as ``view`` shows it."""
        if count and not self.replay:
            raise ValueError("The replay is empty, so there is nothing to update on.")
        metrics: Metrics = {}
        steps = min(SAMPLE_STEPS, SAMPLE_VALUES // self._width)
        while count:
            now = min(count, max(1, steps // self.config.batch_size))
            metrics = self._fit(self._sample(now, view))
            count -= now
        return metrics

    def update_on(self, batch: Transitions) -> Metrics:
        """Take a gradient step on each ``batch_size`` rows of ``batch`` in turn, as they are."""
        c = self.config
        return self._fit(n_step_sample(batch, np.arange(len(batch)), c.n_step, c.gamma))

    def _sample(self, minibatches: int, view: RewardView | None) -> Sample:
        c, (data, share) = self.config, self._mixed or (None, 0)
        rows = self.replay.rows(minibatches * (c.batch_size - share), self.rng)
        if (given := view) and self.task.pixels:
            # A view may encode every frame that it is handed.
            view = lambda steps: given(steps.compact())  # noqa: E731
        own = n_step_sample(self.replay.data, rows, c.n_step, c.gamma, view)
        if data is None:
            return own
        rows = self.rng.integers(len(data), size=minibatches * share)
        mixed = n_step_sample(data, rows, c.n_step, c.gamma)
        places = np.split(np.arange(minibatches * c.batch_size), [len(own.returns)])
        order = np.hstack([part.reshape(minibatches, -1) for part in places]).ravel()
        return Sample(*(np.concatenate(pair)[order] for pair in zip(own, mixed, strict=True)))

    def _fit(self, sample: Sample) -> Metrics:
        c, net, logs = self.config, self.net, dict[str, Tensor]()
        lr_decay = decay(c.lr_schedule, self.remaining)
        # Inference mode skips more of torch's book-keeping, but a trained torso needs autograd.
        mode: Any = torch.inference_mode if isinstance(self.torso, VectorTorso) else torch.no_grad
        span = c.batch_size * max(1, PREPARED_VALUES // (c.batch_size * self._width))
        for start in range(0, len(sample.returns), span):
            obs, actions, returns, next_obs, discounts = (x[start : start + span] for x in sample)
            columns = (
                self.torso.prepare(obs),
                self.distribution.prepare(actions, net.device),
                to_tensor(returns * np.float32(c.reward_scale), net.device),
                self.torso.prepare(next_obs),
                to_tensor(discounts, net.device),
            )
            pieces = (column.split(c.batch_size) for column in columns)
            for parts in zip(*pieces, strict=True) if len(obs) > c.batch_size else [columns]:
                with mode():
                    logs |= self.improve(Minibatch(*parts), lr_decay)
                self.target.follow(c.target_rate)
                self.updates += 1
        return {name: values.sum().item() / values.numel() for name, values in logs.items()}

    def fit_critic(
        self, batch: Minibatch, targets: Tensor, lr_decay: float, clip: float | None = None
    ) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        """Step on ½ (Q(s, a) − target)², or on Huber's loss with errors cut at ``clip``.

        Returns the torso's features and the critics' outputs from before the step, and logs.
        """
        features = attached = batch.x
        if not isinstance(self.torso, VectorTorso):
            with torch.enable_grad():
                attached = self.torso.forward(batch.x)
            features = attached.detach()
        if self.discrete:
            trace = self.critic.trace(features)
            chosen = batch.actions.expand(self.critic.copies, -1, -1)
            values = trace[-1].gather(2, chosen)
        else:
            trace = self.critic.trace(torch.cat([features, batch.actions], 1))
            values = trace[-1]
        errors = values - targets.unsqueeze(1)
        grad = (errors if clip is None else errors.clamp(-clip, clip)) / len(targets)
        if self.discrete:
            grad = torch.zeros_like(trace[-1]).scatter_(2, chosen, grad)
        if attached.requires_grad:
            self.optimizer.grad.zero_()
        grad = self.critic.backward(trace, grad)
        if attached.requires_grad:
            attached.backward(self.critic.input_gradient(grad)[:, : features.shape[1]])
        self.optimizer.step(lr_decay)
        return features, trace[-1], {"q": values, "critic_loss": errors.square_()}

    def action_gradient(self, features: Tensor, actions: Tensor) -> Tensor:
        """The gradient in the actions of −mean Q(s, a), where Q is the least of the critics'."""
        trace = self.critic.trace(torch.cat([features, actions], 1))
        least = (trace[-1] == trace[-1].amin(0)) * (-1 / len(actions))
        grad = self.critic.backward(trace, least, weights=False)
        return self.critic.input_gradient(grad, features.shape[1])


def require_bounded(space: Space, name: str) -> None:
    """Raise unless ``space`` is a Box of floats that tanh can be stretched over."""
    if not (isinstance(space, spaces.Box) and space.low.dtype.kind == "f" and space.is_bounded()):
        raise TypeError(
            f"{name} cannot act in {space}: continuous actions must be a Box of floats with "
            "finite bounds. irlkit.PPO takes discrete and unbounded actions too."
        )
