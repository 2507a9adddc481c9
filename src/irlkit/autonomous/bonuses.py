"""Rewards that need no resets: likeness to prior data, and novelty."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from irlkit.core.config import check
from irlkit.core.hardware import seeded
from irlkit.core.learner import Stateful
from irlkit.core.task import Task
from irlkit.core.transitions import Chosen, Transitions
from irlkit.core.types import Array, Metrics
from irlkit.functional.losses import logistic_loss
from irlkit.nets.inputs import Moments, to_tensor
from irlkit.nets.layers import mlp
from irlkit.nets.optimizer import Optimizer
from irlkit.nets.torsos import make_torso
from irlkit.rewards.heads import Head, HeadShape

#: Outputs of the networks that measure novelty.
NOVELTY_FEATURES = 32


@dataclass(frozen=True)
class BonusConfig:
    """Settings of the classifier, or of the networks that measure novelty."""

    #: It is updated once for this many updates of the SAC.
    every: int = 10
    #: States in an update; the classifier has as many from each side.
    batch_size: int = 128
    learning_rate: float = 1e-3
    width: int = 64
    #: Train the classifier on mixtures of pairs of states (Zhang et al. 2018), which gives it a
    #: slope between the two sides.
    mixup: bool = True

    def __post_init__(self) -> None:
        check(self, "every batch_size learning_rate width")


class Classifier(Stateful):
    """C = sigmoid(logit), the chance that a step comes from the prior data and not from the agent.

    It reads the state that the step reaches or, unless ``state_only``, the state and the action.
    """

    state = ("head", "optimizer", "rng")

    def __init__(self, task: Task, config: BonusConfig, seed: int, state_only: bool = True) -> None:
        self.config, self.state_only = config, state_only
        self.rng = np.random.default_rng([seed, 2])
        with seeded(int(self.rng.integers(2**31))):
            self.head = Head(task, None, HeadShape(config.width), state_only)
        self.optimizer = Optimizer(self.head.parameters(), config.learning_rate)

    def update(self, positives: Chosen, negatives: Chosen, log_weight: float = 0.0) -> Metrics:
        """Step towards the C that minimises −w E_positives[log C] − E_negatives[log(1 − C)].

        That C has the logit of the unweighted loss plus log w, so it is fitted with an offset.
        """
        (p, p_actions), (n, n_actions) = self._inputs(*positives), self._inputs(*negatives)
        stacks = np.concatenate([p, n])
        actions = None if p_actions is None else np.concatenate([p_actions, n_actions])
        self.head.observe(stacks[:, -1], actions)
        features, taken = self.head.read(stacks, actions, exact=False)
        if self.config.mixup:
            # Mixing inputs and labels by λ ~ U(0, 1) has the same expected loss as keeping each
            # label and giving its own input the share λ ~ Beta(2, 1).
            shares = self.rng.beta(2, 1, (len(stacks), 1)).astype(np.float32)
            own, others = (
                to_tensor(x, self.head.device) for x in (shares, self.rng.permutation(len(stacks)))
            )
            features = features[others].lerp(features, own)
            taken = None if taken is None else taken[others].lerp(taken, own)
        logits = self.head.score(features, taken) - log_weight
        self.optimizer.minimise(loss := logistic_loss(logits[: len(p)], logits[len(p) :]))
        return {"classifier_loss": loss.item()}

    @torch.no_grad()
    def __call__(self, steps: Transitions) -> Array:
        """The reward −log(1 − C) of each step."""
        return softplus(self.head(*self._inputs(steps, slice(None)))).numpy(force=True)

    def _inputs(self, steps: Transitions, rows: Array | slice) -> tuple[Array, Array | None]:
        if self.state_only:
            return steps.frames[steps.next_index[rows]], None
        assert steps.actions is not None
        return steps.frames[steps.index[rows]], steps.actions[rows]


class _Embedding(nn.Module):
    def __init__(self, task: Task, width: int) -> None:
        super().__init__()
        self.torso = make_torso(task.observation_space, task.layout)
        self.top = mlp((self.torso.features, width, width), nn.ReLU)
        self.top.append(nn.Linear(width, NOVELTY_FEATURES))

    def forward(self, obs: Array) -> Tensor:
        return self.top(self.torso(self.torso.prepare(obs)))  # type: ignore[no-any-return]


class Novelty(Stateful):
    """Random network distillation (Burda et al. 2019).

    A state is novel if a network that is trained on the visited ones mispredicts a fixed, random
    network there. The reward is that error over its recent mean, up to 5.
    """

    state = ("fixed", "trained", "errors", "optimizer")

    def __init__(self, task: Task, config: BonusConfig, seed: int) -> None:
        with seeded(int(np.random.default_rng([seed, 2]).integers(2**31))):
            self.fixed, self.trained = (_Embedding(task, config.width) for _ in range(2))
        self.fixed.requires_grad_(False)
        self.errors = Moments()
        self.optimizer = Optimizer(self.trained.parameters(), config.learning_rate)

    def update(self, visited: Chosen) -> Metrics:
        """Take a step on the states that these rows reach."""
        steps, rows = visited
        for net in (self.fixed, self.trained):
            net.torso.observe(steps.frames[steps.next_index[rows, -1]])
        errors = self._errors(steps.next_obs(rows))
        self.errors.update(errors.detach(), memory=10 * len(rows))
        self.optimizer.minimise(loss := errors.mean())
        return {"novelty_loss": loss.item()}

    @torch.no_grad()
    def __call__(self, steps: Transitions) -> Array:
        """The novelty of the state that each step reaches."""
        ratios = self._errors(steps.next_obs()) / (self.errors.mean + 1e-12)
        return ratios.clamp(max=5).numpy()

    def _errors(self, obs: Array) -> Tensor:
        return (self.trained.forward(obs) - self.fixed.forward(obs)).square().mean(1).sqrt()
