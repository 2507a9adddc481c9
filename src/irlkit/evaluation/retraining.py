"""The test that matters most: whether a frozen reward teaches a new agent."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
import torch

from irlkit.core.config import count, fill
from irlkit.core.hardware import seeded
from irlkit.core.protocols import Policy, Reward, require_reward
from irlkit.core.task import Task
from irlkit.core.types import Array, Metrics, VectorEnv
from irlkit.loop.episodes import Evaluation, evaluate
from irlkit.loop.recorder import Recorder
from irlkit.loop.run_folder import read_metrics
from irlkit.loop.stepper import Stepper
from irlkit.loop.train import train
from irlkit.rewards.model import RewardModel, inputs
from irlkit.rl.ppo import PPO, PPOConfig
from irlkit.storage.atomic import PathLike

Control: TypeAlias = Literal["constant", "untrained"]

#: Steps of a new agent's play, to which the untrained control's normalisers are fitted.
CALIBRATION_STEPS = 2048


@dataclass(frozen=True)
class Retraining:
    """What :func:`retrain` gives."""

    policy: Policy
    #: The policy's true returns.
    evaluation: Evaluation
    #: The whole run's metrics, as ``plot_curves`` takes them.
    metrics: list[Metrics]


def retrain(
    reward: Reward,
    env: VectorEnv,
    steps: int,
    *,
    control: Control | None = None,
    config: PPOConfig | None = None,
    seed: int = 0,
    episodes: int = 32,
    run_dir: PathLike | None = None,
) -> Retraining:
    """Train a newly initialised PPO on ``reward`` alone, and evaluate it on the true reward.

    Args:
        reward: It stays frozen. Its ``gamma``, if it has one, is PPO's unless ``config`` sets one.
        env: A vector environment.
        steps: The environment steps to train for.
        control: Trains on something else, to show what the task gives away for free.
            ``"constant"`` is +1 a step, which pays for staying alive. ``"untrained"`` is
            :func:`untrained_reward`.
        config: PPO's settings.
        seed: Seeds the agent, the untrained head and the evaluation.
        episodes: How many to evaluate.
        run_dir: As for :func:`~irlkit.train`.
    """
    require_reward(reward, Task.of(env))
    steps, episodes = count("steps", steps), count("episodes", episodes)
    agent = PPO(env, fill(config, PPOConfig, {"gamma": getattr(reward, "gamma", None)}), seed)
    if control is not None:
        reward = control_reward(control, reward, env, seed)
    metrics = train(agent, env, steps, reward, run_dir)
    if run_dir is not None:
        metrics = read_metrics(run_dir)
    policy = agent.policy
    return Retraining(policy, evaluate(policy, env, episodes, seed=seed), metrics)


def control_reward(control: str, reward: Any, env: VectorEnv, seed: int) -> Reward:
    """What the control of that name pays in place of ``reward``."""
    if control not in get_args(Control):
        raise ValueError(f"control must be {' or '.join(get_args(Control))}, got {control!r}.")
    return constant_reward if control == "constant" else untrained_reward(reward, env, seed)


def constant_reward(obs: Any, actions: Any, next_obs: Any, terminated: Any = None) -> Array:
    """+1 for every step."""
    while isinstance(obs, dict):
        obs = next(iter(obs.values()))
    return np.ones(len(obs), np.float32)


def untrained_reward(reward: Reward, env: VectorEnv, seed: int = 0) -> RewardModel:
    """``reward`` with its encoder and its architecture, but a newly initialised head.

    Its normalisers are fitted to random play in ``env``, so that it has mean 0 and deviation 1
    there, as a learned reward has on its agent's play.
    """
    if not isinstance(reward, RewardModel):
        raise TypeError(
            "The untrained control needs a reward network, such as airl.reward, whose "
            f"architecture it can copy. Got {reward!r:.80}."
        )
    stepper, player = Stepper(env, seed), PPO(env, seed=seed)
    reward.task.require_same_spaces(Task.of(env), "This reward")
    recorder = Recorder(reward.task.layout, stepper.obs)
    for _ in range(-(-CALIBRATION_STEPS // env.num_envs)):
        actions, _ = player.act(stepper.obs)
        recorder.add(actions, {}, stepper.step(actions), stepper.obs)
    model = reward.snapshot()
    # Another stream than the agent's, which is given the same seed.
    with seeded(int(np.random.default_rng([seed, 2]).integers(2**31))):
        model.head = model.new_head(model.state_only)
    batch = model.encoded(recorder.finish())
    model.head.observe(inputs(batch), batch.actions)
    model.ceiling.fill_(torch.finfo().max)
    model.fit_moments(model.raw_steps(batch), memory=0)
    return model.requires_grad_(False)
