"""Any ``Reward`` as a view of experience."""

from dataclasses import replace

import numpy as np

from irlkit.core.protocols import Reward, RewardView, require_reward
from irlkit.core.spaces import as_env_form
from irlkit.core.task import Task
from irlkit.core.transitions import Transitions


def as_view(reward: Reward, task: Task) -> RewardView:
    """A function that replaces the rewards of a whole batch by those of ``reward``."""
    require_reward(reward, task)
    if Task.behind(reward) and hasattr(reward, "view"):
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
