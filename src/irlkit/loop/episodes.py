"""Whole episodes of a fixed policy: ``evaluate`` and ``collect_demos``."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from irlkit.core.config import count
from irlkit.core.hardware import threads
from irlkit.core.protocols import Policy, require_policy
from irlkit.core.spaces import as_actions, as_env_form
from irlkit.core.task import Task
from irlkit.core.types import Array, VectorEnv
from irlkit.data.demos import Demos
from irlkit.data.episode import Episode
from irlkit.functional.statistics import mean_interval
from irlkit.loop.progress import progress_bar
from irlkit.loop.stepper import Step, Stepper

MAX_EPISODE_STEPS = 100_000


@dataclass(frozen=True)
class Evaluation:
    """The true returns of whole episodes."""

    returns: Array
    lengths: Array

    @property
    def mean(self) -> float:
        """The mean return."""
        return float(self.returns.mean())

    @property
    def interval(self) -> tuple[float, float]:
        """A 95% bootstrap interval for the mean."""
        return mean_interval(self.returns)

    def __str__(self) -> str:
        low, high = self.interval
        return f"{self.mean:.1f} ({low:.1f} to {high:.1f}, {len(self.returns)} episodes)"


def evaluate(
    policy: Policy, env: VectorEnv, episodes: int = 32, *, seed: int | None = None
) -> Evaluation:
    """Reset ``env``, with ``seed`` if given, and play exactly ``episodes`` whole episodes."""
    returns, lengths = np.zeros(count("episodes", episodes)), np.zeros(int(episodes), np.int64)
    for numbers, _, _, step in _play(policy, env, len(returns), seed, "Evaluating"):
        counted = numbers >= 0
        returns[numbers[counted]] += step.rewards[counted]
        lengths[numbers[counted]] += 1
    return Evaluation(returns, lengths)


def collect_demos(
    policy: Policy, env: VectorEnv, episodes: int = 20, *, seed: int | None = None
) -> Demos:
    """Reset ``env``, with ``seed`` if given, and record exactly ``episodes`` whole episodes."""
    task, episodes = Task.of(env), count("episodes", episodes)
    running: dict[int, _Tape] = {}
    finished: dict[int, Episode] = {}
    for numbers, obs, actions, step in _play(policy, env, episodes, seed, "Recording"):
        for i in np.flatnonzero(numbers >= 0):
            if numbers[i] not in running:
                running[numbers[i]] = _Tape(task, obs[i : i + 1])
            running[numbers[i]].add(actions[i], step.rewards[i], step.next_obs[i : i + 1])
            if step.terminated[i] or step.truncated[i]:
                finished[numbers[i]] = running.pop(numbers[i]).episode(bool(step.terminated[i]))
    return Demos([finished[number] for number in range(episodes)], task)


def _play(
    policy: Policy, env: VectorEnv, episodes: int, seed: int | None, label: str
) -> Iterator[tuple[Array, Array, Array, Step]]:
    """Yield each step, with the number of the episode that each row belongs to, or −1.

    Each environment plays a fixed share, since the first episodes to finish are the short ones.
    """
    if not callable(policy) and hasattr(policy, "predict"):
        # A Stable-Baselines3 model.
        policy = partial(_predict, policy)
    stepper = Stepper(env, seed)
    require_policy(policy, stepper.task, "The player")
    numbers, ages = np.arange(env.num_envs), np.zeros(env.num_envs, np.int64)
    limit, played = max(MAX_EPISODE_STEPS, stepper.task.time_limit or 0), 0
    with progress_bar(label, episodes) as show, threads(1):
        while (wanted := numbers < episodes).any():
            obs = stepper.obs
            actions = as_actions(stepper.task.action_space, policy(as_env_form(obs)), len(obs))
            step = stepper.step(actions)
            yield np.where(wanted & step.real, numbers, -1), obs, actions.copy(), step
            done = step.terminated | step.truncated
            numbers, ages = numbers + done * env.num_envs, np.where(done, 0, ages + wanted)
            if done.any():
                show(played := played + int((done & wanted).sum()), "")
            if ages.max() > limit:
                raise RuntimeError(
                    f"An episode has not ended after {limit:,} steps. Give the environment a time "
                    "limit, for example with make_env(name, max_episode_steps=1000)."
                )


def _predict(model: Any, obs: Any) -> Any:
    return model.predict(obs, deterministic=True)[0]


class _Tape:
    """One episode as it is played, keeping only each stack's newest frame while stacks slide."""

    def __init__(self, task: Task, first: Array) -> None:
        self.layout, self.stride = task.layout, 1
        self.latest = self.layout.split(first)[0]
        self.frames = [self.latest.copy()]
        self.actions: list[Array] = []
        self.rewards: list[float] = []

    def add(self, action: Array, reward: float, obs: Array) -> None:
        stack = self.layout.split(obs)[0]
        if self.stride < len(stack) and not np.array_equal(stack[:-1], self.latest[1:]):
            self.frames, self.stride = list(self.layout.split(self._observations())), len(stack)
        self.frames.append(stack[-self.stride :].copy())
        self.latest = stack
        self.actions.append(action)
        self.rewards.append(reward)

    def episode(self, terminated: bool) -> Episode:
        actions, rewards = np.array(self.actions), np.array(self.rewards)
        return Episode(self._observations(), actions, rewards, terminated)

    def _observations(self) -> Array:
        return self.layout.windows(np.concatenate(self.frames), self.stride)
