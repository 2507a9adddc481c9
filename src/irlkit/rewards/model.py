"""A learned, state-only reward: an encoder, a head, a normaliser and the value of ending."""

from copy import deepcopy
from dataclasses import asdict, dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from irlkit.core.protocols import Encoder
from irlkit.core.spaces import as_batch
from irlkit.core.task import Task
from irlkit.core.transitions import Transitions
from irlkit.core.types import Array, Json
from irlkit.encoders.frozen import FrozenEncoder
from irlkit.encoders.registry import encoder_from_state
from irlkit.nets.inputs import Moments
from irlkit.rewards.heads import Head, HeadShape
from irlkit.storage.saving import encoder_state

CHUNK = 256
Values = TypeVar("Values", Array, Tensor)


@dataclass(frozen=True)
class Scale:
    """Turns values of g into rewards, in NumPy or in torch."""

    mean: float
    std: float
    clip: float
    gamma: float
    #: What g gains once an episode has terminated; None if ending is neutral.
    bonus: float | None

    def __call__(self, g: Values, terminated: Values | None) -> Values:
        rewards = ((g - self.mean) / self.std).clip(-self.clip, self.clip)
        if self.bonus is None or terminated is None:
            return rewards
        return rewards + self(g + self.bonus, None) * (self.gamma / (1 - self.gamma)) * terminated


class RewardModel(nn.Module):
    """r(s) = clip((g(s) − μ) / σ), plus the value of ending on a step that terminates.

    With ``absorbing``, a terminated episode stays in its last state for ever, and earns g(s) plus
    a learned bonus there. So falling over costs, and reaching a goal pays. Without it,
    ``neutral_ends`` is true: ending is worth what going on would be, and learners bootstrap
    through terminations.
    """

    kind = "reward"

    def __init__(
        self,
        task: Task,
        encoder: Encoder | None,
        shape: HeadShape,
        gamma: float,
        clip: float,
        absorbing: bool,
    ) -> None:
        super().__init__()
        if absorbing and gamma >= 1:
            raise ValueError("Ending an episode has no finite value unless gamma is below 1.")
        self.task, self.shape, self.gamma, self.clip = task, shape, gamma, clip
        self.neutral_ends = not absorbing
        self.encoder = None if encoder is None else FrozenEncoder(encoder, task)
        self.head = self.new_head()
        self.moments = Moments()

    def new_head(self) -> Head:
        """Another head that reads the same input, such as AIRL's shaping head."""
        return Head(self.task, self.encoder.shape if self.encoder else None, self.shape)

    def snapshot(self) -> Self:
        """A copy that further training leaves alone."""
        return deepcopy(self).requires_grad_(False)

    def encoded(self, batch: Transitions) -> Transitions:
        """``batch`` with its codes, so that the encoder sees each frame once."""
        if self.encoder is None or batch.codes is not None:
            return batch
        return replace(batch, codes=self.encoder(batch.frames))

    @torch.no_grad()
    def raw(self, source: Array, index: Array) -> Array:
        """g(s) in float32, for the ``(N, stack)`` rows of frames or codes."""
        values = np.empty(len(index), np.float32)
        size = CHUNK if self.task.pixels else 32 * CHUNK
        for start in range(0, len(index), size):
            rows = slice(start, start + size)
            values[rows] = self.head(source[index[rows]], exact=True).numpy(force=True)
        return values

    @property
    def scale(self) -> Scale:
        """The numbers that turn g into a reward, as they stand now."""
        bonus = None if self.neutral_ends else self.head.absorbing.item()
        mean, std = self.moments.mean.item(), self.moments.std.item() + 1e-6
        return Scale(mean, std, self.clip, self.gamma, bonus)

    def view(self, batch: Transitions, raw: Array | None = None) -> Transitions:
        """``batch`` with these rewards. ``raw`` is its g(s), where that is known already."""
        if raw is None:
            raw = self.raw(inputs(self.encoded(batch)), batch.index)
        return self.with_rewards(batch, self.scale(raw, batch.terminated))

    def with_rewards(self, batch: Transitions, rewards: Array) -> Transitions:
        """``batch`` with ``rewards``, and with terminations as time-outs if ends are neutral."""
        if not self.neutral_ends:
            return replace(batch, rewards=rewards)
        ended, never = batch.terminated | batch.truncated, np.zeros_like(batch.terminated)
        return replace(batch, rewards=rewards, terminated=never, truncated=ended)

    def forward(
        self, obs: Any, actions: Any = None, next_obs: Any = None, terminated: Any = None
    ) -> Array:
        """The reward of each observation. ``actions`` and ``next_obs`` are not read."""
        layout = self.task.layout
        frames = as_batch(self.task.observation_space, obs).reshape(-1, *layout.frame_shape)
        index = np.arange(len(frames)).reshape(-1, layout.stack)
        if terminated is not None:
            terminated = np.asarray(terminated, bool)
            if terminated.shape != (len(index),):
                raise ValueError(f"Expected {len(index)} terminated flags, got {terminated.shape}.")
        raw = self.raw(self.encoder(frames) if self.encoder else frames, index)
        return self.scale(raw, terminated)

    def to_state(self) -> Json:
        """What :func:`~irlkit.save` writes."""
        return {
            "task": self.task.to_json(),
            "encoder": self.encoder and encoder_state(self.encoder.encoder),
            "shape": asdict(self.shape),
            "options": {"gamma": self.gamma, "clip": self.clip, "absorbing": not self.neutral_ends},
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
