"""A learned reward as a ``torch.export`` program, which runs without irlkit."""

from typing import Any

import torch
from gymnasium import spaces
from gymnasium.vector.utils import batch_space
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils._pytree import tree_map

from irlkit.core.spaces import choices, is_discrete
from irlkit.core.task import Layout
from irlkit.core.types import Space
from irlkit.encoders.frozen import unit_range
from irlkit.nets.torsos import DictTorso, ImageTorso, Torso, VectorTorso
from irlkit.rewards.model import RewardModel
from irlkit.storage.atomic import PathLike, atomic


def export_reward(
    reward: RewardModel, path: PathLike | None = None
) -> torch.export.ExportedProgram:
    """Trace ``reward`` to a CPU program ``(obs, next_obs, terminated) -> rewards``.

    Observations are tensors, or dictionaries of them, in the environment's form; ``terminated``
    is boolean; any batch size works. A reward that reads actions takes them second, after ``obs``.
    With ``path``, the program is also saved for ``torch.export.load``.
    """
    if not isinstance(reward, RewardModel):
        raise TypeError(f"Expected a learned reward, such as airl.reward, got {reward!r}.")
    space = batch_space(reward.task.observation_space, 3)
    obs, next_obs = (tree_map(torch.as_tensor, space.sample()) for _ in range(2))
    actions = torch.as_tensor(batch_space(reward.task.action_space, 3).sample())
    given = () if reward.state_only else (actions,)
    example = (obs, *given, next_obs, torch.zeros(3, dtype=torch.bool))
    batch = {0: torch.export.Dim.DYNAMIC}
    shapes = tree_map(lambda _: batch, example)
    graph = (_Graph if reward.state_only else _ActionGraph)(reward.snapshot()).cpu()
    for weights in graph.parameters():
        # torch.export saves only contiguous weights without complaint.
        weights.data = weights.data.contiguous()
    program = torch.export.export(graph, example, dynamic_shapes=shapes, strict=False)
    if path is not None:
        with atomic(path) as partial, partial.open("wb") as file:
            torch.export.save(program, file)
    return program


class _Graph(nn.Module):
    """The reward's networks, behind torch forms of the steps that otherwise run in NumPy."""

    def __init__(self, reward: RewardModel) -> None:
        super().__init__()
        self.task, self.head, self.scale = reward.task, reward.head, reward.scale
        self.encoder: Any = reward.encoder and reward.encoder.encoder
        self.neutral_ends = reward.neutral_ends

    def forward(self, obs: Any, next_obs: Any, terminated: Tensor) -> Tensor:
        return self.rewards(obs, None, next_obs, terminated)

    def rewards(self, obs: Any, actions: Tensor | None, next_obs: Any, ended: Tensor) -> Tensor:
        if self.head.action and actions is not None:
            actions = self.head.action.standardise(_flat(self.task.action_space, actions))
        rewards = self.scale.step(self._g(obs, actions))
        if self.neutral_ends:
            return rewards
        return rewards + ended * self.scale.ending(self._g(next_obs, actions))

    def _g(self, obs: Any, actions: Tensor | None) -> Tensor:
        space, layout, torso = self.task.observation_space, self.task.layout, self.head.torso
        if self.encoder is None:
            features = _features(torso, space, obs)
        else:
            if self.task.pixels:
                x = unit_range(space, _planes(layout, obs).flatten(0, 1))
            else:
                x = _flat(space, obs)
            codes = self.encoder.encode(x).float().unflatten(0, (-1, layout.stack))
            features = torso(codes, exact=True)
        return self.head.score(features, actions)


class _ActionGraph(nn.Module):
    """The same, with the actions among its arguments."""

    def __init__(self, reward: RewardModel) -> None:
        super().__init__()
        self.inner = _Graph(reward)

    def forward(self, obs: Any, actions: Tensor, next_obs: Any, terminated: Tensor) -> Tensor:
        return self.inner.rewards(obs, actions, next_obs, terminated)


def _features(torso: Torso, space: Any, obs: Any) -> Any:
    if isinstance(torso, DictTorso):
        parts = zip(torso.parts, space.spaces.items(), strict=True)
        return torch.cat([_features(part, s, obs[key]) for part, (key, s) in parts], dim=1)  # type: ignore[arg-type]
    if isinstance(torso, VectorTorso):
        return torso.input.standardise(_flat(space, obs))
    assert isinstance(torso, ImageTorso)
    x, p = _planes(torso.input.layout, obs).flatten(1, 2).float(), torso.input.patch
    x = F.pad(x, (0, -x.shape[3] % p, 0, -x.shape[2] % p), mode="replicate")
    return torso(F.pixel_unshuffle(x, p).permute(0, 2, 3, 1), exact=True)


def _planes(layout: Layout, obs: Tensor) -> Tensor:
    """``(batch, stack, channels, height, width)``."""
    assert layout.image
    if layout.channels_last:
        return obs.reshape(-1, layout.stack, *layout.frame_shape).movedim(-1, 2)
    return obs.reshape(-1, layout.stack, *layout.image)


def _flat(space: Space, obs: Any) -> Tensor:
    if isinstance(space, spaces.Dict):
        return torch.cat([_flat(part, obs[key]) for key, part in space.spaces.items()], dim=1)
    columns: Tensor = obs.reshape(obs.shape[0], -1)
    if isinstance(space, spaces.Box):
        return columns.float()
    assert is_discrete(space)
    ranges = zip(space.start.ravel().tolist(), choices(space).ravel().tolist(), strict=True)
    hot = [columns[:, i, None] == torch.arange(a, a + n) for i, (a, n) in enumerate(ranges)]
    return torch.cat(hot, dim=1).float()
