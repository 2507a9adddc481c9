"""A learned reward: an encoder, a head, a normaliser and the value of ending."""

import math
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import asdict, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from irlkit.core.protocols import Encoder
from irlkit.core.spaces import as_actions, as_batch
from irlkit.core.task import Task
from irlkit.core.transitions import Chosen, Transitions
from irlkit.core.types import Array, Json
from irlkit.encoders.frozen import FrozenEncoder
from irlkit.encoders.registry import encoder_from_state
from irlkit.functional.returns import require_discounting
from irlkit.nets.inputs import Moments, to_tensor
from irlkit.rewards.heads import Head, HeadShape
from irlkit.rewards.kernel import KernelHead
from irlkit.rewards.scale import Scale
from irlkit.storage.saving import encoder_state

CHUNK = 256
#: The first steps of a run, which count as a novice's.
NOVICE_STEPS = 16_384
#: Deviations of the reward that the bonus gains when the expert terminates e times as often.
BONUS_GAIN = 3.0
NEEDS_ACTIONS = "This reward reads the action as well as the state, but no actions were given."


class RewardModel(nn.Module):
    """r(s) = clip((capped(g(s)) − μ) / σ), plus the value of ending if a step terminates.

    With ``absorbing``, a terminated episode stays in its last state s′ for ever, and earns r(s′)
    plus a bonus there. The bonus is positive if the expert terminates more often than a novice
    does, and negative if less. So reaching a goal pays, and falling over costs. Without
    ``absorbing``, ``neutral_ends`` is true: learners bootstrap through terminations.

    Unless it is ``state_only``, g reads the action too, and the last one is repeated in s′. With
    ``points``, g is a kernel density estimate on that many points, and not a network.
    """

    #: Terminations and steps, of the expert and of a novice.
    endings: Tensor
    ceiling: Tensor

    kind = "reward"

    def __init__(
        self,
        task: Task,
        encoder: Encoder | None,
        shape: HeadShape,
        gamma: float,
        clip: float,
        absorbing: bool,
        state_only: bool = True,
        points: int = 0,
    ) -> None:
        super().__init__()
        if absorbing:
            require_discounting(gamma)
        self.task, self.shape, self.gamma, self.clip = task, shape, gamma, clip
        self.neutral_ends, self.state_only = not absorbing, state_only
        self.encoder = None if encoder is None else FrozenEncoder(encoder, task)
        self.head = self.new_head(state_only, points)
        self.moments = Moments()
        self.register_buffer("endings", torch.zeros(2, 2, dtype=torch.int64))
        self.register_buffer("ceiling", torch.tensor(torch.finfo().max))

    def new_head(self, state_only: bool = True, points: int = 0) -> Head:
        """Another head that reads the same states, such as AIRL's shaping head."""
        form = (self.task, self.encoder.shape if self.encoder else None, self.shape, state_only)
        return KernelHead(*form, points) if points else Head(*form)

    def snapshot(self) -> Self:
        """A copy that further training leaves alone."""
        return deepcopy(self).requires_grad_(False)

    def encoded(self, batch: Transitions) -> Transitions:
        """``batch`` with its codes, so that the encoder sees each frame once."""
        if self.encoder is None or batch.codes is not None:
            return batch
        return replace(batch, codes=self.encoder(batch.frames))

    def values(self, *parts: Chosen) -> Tensor:
        """g with its gradient, for the chosen rows of each part, end to end."""
        return self.head.forward(*self._gather(parts))

    def steepness(self, pair: Sequence[Chosen], shares: Array) -> Tensor:
        """The mean ‖∇g‖² in the head's features, ``shares`` of the way between two parts' rows."""
        weights = to_tensor(shares, self.head.device)
        with torch.no_grad():
            ends = [x for x in self.head.read(*self._gather(pair), exact=True) if x is not None]
        mixed = [torch.lerp(x[: len(shares)], x[len(shares) :], weights) for x in ends]
        features, *actions = mixed = [x.requires_grad_() for x in mixed]
        g = self.head.score(features, actions[0] if actions else None)
        slopes = torch.autograd.grad(g.sum(), mixed, create_graph=True)
        return torch.cat(slopes, dim=1).square().sum(1).mean()

    def _gather(self, parts: Sequence[Chosen]) -> tuple[Array, Array | None]:
        stacks = np.concatenate([inputs(data)[data.index[rows]] for data, rows in parts])
        actions: list[Any] = [self._actions(*part) for part in parts]
        return stacks, None if self.state_only else np.concatenate(actions)

    def final_values(self, data: Transitions, rows: Array) -> Tensor:
        """g with its gradient, in the states that the chosen steps lead to."""
        return self.head.forward(inputs(data)[data.next_index[rows]], self._actions(data, rows))

    @torch.no_grad()
    def raw(self, source: Array, index: Array, actions: Array | None = None) -> Array:
        """g in float32, for the ``(N, stack)`` rows of frames or codes."""
        values = np.empty(len(index), np.float32)
        size = CHUNK if self.task.pixels or isinstance(self.head, KernelHead) else 32 * CHUNK
        for start in range(0, len(index), size):
            rows = slice(start, start + size)
            taken = None if actions is None else actions[rows]
            values[rows] = self.head(source[index[rows]], taken, exact=True).numpy(force=True)
        return values

    def raw_steps(self, batch: Transitions, rows: Array | slice = slice(None)) -> Array:
        """g in float32, for the chosen steps of an encoded batch."""
        return self.raw(inputs(batch), batch.index[rows], self._actions(batch, rows))

    def _actions(self, batch: Transitions, rows: Array | slice) -> Array | None:
        if self.state_only:
            return None
        if batch.actions is None:
            raise ValueError(NEEDS_ACTIONS)
        return batch.actions[rows]

    def fit_ceiling(self, expert: Transitions, rows: Array, quantile: float) -> None:
        """Cap g at a quantile of its values on the expert's ``rows``."""
        if quantile < 1:
            self.ceiling.fill_(float(np.quantile(self.raw_steps(expert, rows), quantile)))

    def fit_moments(self, raw: Array, memory: float) -> None:
        """Merge values of g into μ and σ, as if at most ``memory`` had come before."""
        self.moments.update(to_tensor(self.scale.capped(raw)), memory)

    def count_endings(self, batch: Transitions, expert: bool) -> None:
        """Note how often the expert, or the learner while it is a novice, terminates."""
        counts = self.endings[0 if expert else 1]
        if expert or counts[1] < NOVICE_STEPS:
            counts += torch.tensor([int(batch.terminated.sum()), len(batch)])

    @property
    def scale(self) -> Scale:
        """The numbers that turn g into a reward, as they stand now."""
        expert, novice = (ends / max(steps, 1) + 1e-4 for ends, steps in self.endings.tolist())
        evidence = math.log(expert / novice)
        # Faster than linear, so that where the case is clear no state outweighs it.
        bonus = min(max(BONUS_GAIN * evidence * max(1, abs(evidence)), -self.clip), self.clip)
        mean, std = self.moments.mean.item(), self.moments.std.item() + 1e-6
        return Scale(self.ceiling.item(), mean, std, self.clip, self.gamma, bonus)

    def view(self, batch: Transitions, raw: Array | None = None) -> Transitions:
        """``batch`` with these rewards. ``raw`` is its g, where that is known already."""
        coded, scale, ended = self.encoded(batch), self.scale, batch.terminated
        rewards = scale.step(self.raw_steps(coded) if raw is None else raw)
        if not self.neutral_ends and ended.any():
            final = self.raw(inputs(coded), batch.next_index[ended], self._actions(batch, ended))
            rewards[ended] += scale.ending(final)
        return self.with_rewards(batch, rewards)

    def with_rewards(self, batch: Transitions, rewards: Array) -> Transitions:
        """``batch`` with ``rewards``, and with terminations as time-outs if ends are neutral."""
        if not self.neutral_ends:
            return replace(batch, rewards=rewards)
        ended, never = batch.terminated | batch.truncated, np.zeros_like(batch.terminated)
        return replace(batch, rewards=rewards, terminated=never, truncated=ended)

    def forward(
        self, obs: Any, actions: Any = None, next_obs: Any = None, terminated: Any = None
    ) -> Array:
        """The reward of each step. ``next_obs`` is read only where ``terminated`` is true."""
        space, scale = self.task.observation_space, self.scale
        obs, taken = as_batch(space, obs), None
        if not self.state_only:
            if actions is None:
                raise ValueError(NEEDS_ACTIONS)
            taken = as_actions(self.task.action_space, actions, len(obs))
        rewards = scale.step(self._g(obs, taken))
        if terminated is None:
            return rewards
        ended = np.asarray(terminated, bool)
        if ended.shape != rewards.shape:
            raise ValueError(f"Expected {len(rewards)} terminated flags, got shape {ended.shape}.")
        if ended.any() and not self.neutral_ends:
            last = None if taken is None else taken[ended]
            rewards[ended] += scale.ending(self._g(as_batch(space, next_obs)[ended], last))
        return rewards

    def _g(self, obs: Array, actions: Array | None) -> Array:
        layout = self.task.layout
        frames = obs.reshape(-1, *layout.frame_shape)
        index = np.arange(len(frames)).reshape(-1, layout.stack)
        return self.raw(self.encoder(frames) if self.encoder else frames, index, actions)

    def to_state(self) -> Json:
        """What :func:`~irlkit.save` writes."""
        options: Json = {"gamma": self.gamma, "clip": self.clip, "absorbing": not self.neutral_ends}
        # Written only where they matter, so that other rewards keep their fingerprints.
        if not self.state_only:
            options["state_only"] = False
        if isinstance(self.head, KernelHead):
            options["points"] = self.head.count
        return {
            "task": self.task.to_json(),
            "encoder": self.encoder and encoder_state(self.encoder.encoder),
            "shape": asdict(self.shape),
            "options": options,
            "weights": self.state_dict(),
        }

    @classmethod
    def from_state(cls, state: Json, encoder: Encoder | None = None) -> Self:
        """Invert :meth:`to_state`. ``encoder`` gives the code of a user's own."""
        task, shape = Task.from_json(state["task"]), HeadShape(**state["shape"])
        saved = encoder_from_state(state["encoder"], encoder) if state["encoder"] else None
        model = cls(task, saved, shape, **state["options"])
        model.load_state_dict(state["weights"])
        return model.requires_grad_(False)


def inputs(batch: Transitions) -> Array:
    """What a head reads: the codes if there are any, else the frames."""
    return batch.frames if batch.codes is None else batch.codes
