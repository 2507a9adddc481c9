"""Runs of consecutive steps: whole episodes put together from rollouts, and their scores."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor

from irlkit.core.transitions import Transitions
from irlkit.core.types import Json
from irlkit.data.replay import Segments
from irlkit.nets.inputs import to_tensor
from irlkit.rewards.model import RewardModel, inputs


def join(parts: Sequence[Transitions]) -> Transitions:
    """The steps of ``parts`` end to end, without rewards, and with the extras of the first."""
    parts = [part for part in parts if len(part)]
    offsets = np.cumsum([0, *(len(part.frames) for part in parts[:-1])])
    shifted = [
        replace(part, index=part.index + offset, next_index=part.next_index + offset)
        for part, offset in zip(parts, offsets, strict=True)
    ]
    columns: Json = {"shape": parts[0].shape, "rewards": None}
    for name in vars(parts[0]).keys() - {*columns, "extras"}:
        values = [getattr(part, name) for part in shifted]
        columns[name] = None if any(x is None for x in values) else np.concatenate(values)
    extras = {key: np.concatenate([part.extras[key] for part in parts]) for key in parts[0].extras}
    return Transitions(**columns, extras=extras)


class Held:
    """Steps that a checkpoint keeps."""

    def __init__(self) -> None:
        self.data = Transitions.empty()

    def state_dict(self) -> Json:
        return vars(self.data)

    def load_state_dict(self, state: Json) -> None:
        self.data = Transitions(**{**state, "shape": tuple(state["shape"])})


class Unfinished(Held):
    """The episodes that are under way. Each step's environment is in ``extras["env"]``."""

    def complete(self, batch: Transitions) -> Transitions:
        """Add a rollout, and give up the whole episodes that it finishes."""
        steps = join([self.data, replace(batch, extras={"env": batch.extras["env"]})])
        order = np.argsort(steps.extras["env"], kind="stable")
        steps, old = steps.take(order), order < len(self.data)
        env, ended = steps.extras["env"], steps.terminated | steps.truncated
        final = np.append(env[1:] != env[:-1], True)
        # Where the environment was reset between two rollouts, its episode never ends.
        broken = np.zeros(len(steps), bool)
        for row in np.flatnonzero(old[:-1] & ~old[1:] & ~final[:-1]):
            before, after = steps.next_obs(slice(row, row + 1)), steps.obs(slice(row + 1, row + 2))
            broken[row] = not np.array_equal(before, after)
        steps = replace(steps, last=ended | final | broken)
        ends = np.flatnonzero(steps.last).repeat(steps.bounds()[1])
        self.data = steps.take(np.flatnonzero(~(ended | broken)[ends])).compact()
        return steps.take(np.flatnonzero(ended[ends])).compact()


def segment_values(model: RewardModel, data: Transitions, cut: Segments) -> tuple[Tensor, Tensor]:
    """Each segment's Σg, and the mean of g² over all their steps.

    A terminated segment stays in its last state, unless ends are neutral. One that is cut short
    otherwise is scaled up to full length, so that it is not judged by its length.
    """
    absorbed = cut.absorbed & (not model.neutral_ends)
    index = np.where(absorbed[..., None], data.next_index[cut.rows], data.index[cut.rows])
    actions: Any = None if data.actions is None else data.actions[cut.rows.ravel()]
    g = model.head(inputs(data)[index.reshape(cut.rows.size, -1)], actions).view(cut.rows.shape)
    used = to_tensor(cut.real | absorbed, g.device)
    return g.shape[1] * (g * used).sum(1) / used.sum(1), (g * used).square().sum() / used.sum()
