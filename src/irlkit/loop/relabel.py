"""Any ``Reward`` as a view of experience."""

from dataclasses import replace

import numpy as np

from irlkit.core.protocols import Reward, RewardView
from irlkit.core.spaces import as_env_form
from irlkit.core.task import Task
from irlkit.core.transitions import Transitions


def as_view(reward: Reward, task: Task) -> RewardView:
    """A function that replaces the rewards of a whole batch by those of ``reward``."""
    if not callable(reward):
        raise TypeError(f"Expected a reward, such as airl.reward or irlkit.load(path): {reward!r}.")
    if isinstance(made_for := getattr(reward, "task", None), Task):
        if not hasattr(reward, "view"):
            raise TypeError(f"Expected a reward, got a {type(reward).__name__}.")
        made_for.require_same_spaces(task, "This reward")
        # A learned reward reads frames, and so encodes each one once.
        own: RewardView = reward.view
        return own

    def view(batch: Transitions) -> Transitions:
        obs, next_obs = as_env_form(batch.obs()), as_env_form(batch.next_obs())
        rewards = np.asarray(reward(obs, batch.actions, next_obs, batch.terminated), np.float32)
        if rewards.shape != (len(batch),):
            raise ValueError(f"The reward must return shape ({len(batch)},), not {rewards.shape}.")
        return replace(batch, rewards=rewards)

    return view
