"""Tasks and data on which no default was tuned. Files go to the current folder."""

from pathlib import Path

import gymnasium as gym
import numpy as np
from imitation.data.types import TrajectoryWithRew

import irlkit as ik

GAME, DISCRETE, CONTINUOUS = "ALE/Breakout-v5", "MountainCar-v0", "ShortMountainCar-v0"
#: The steps in an episode of the two vector tasks.
LENGTH = 200
gym.register(CONTINUOUS, gym.spec("MountainCarContinuous-v0").entry_point, max_episode_steps=LENGTH)


def kept(name, make):
    """Each case has a process of its own, so what is slow to make is shared through a file."""
    if not Path(name).exists():
        ik.save(make(), name)
    return ik.load(name)


def demos(name, episodes=20):
    """Random play. Beyond 20 episodes, they repeat."""

    def record():
        env = ik.make_env(name, 20)
        return ik.collect_demos(ik.PPO(env).policy.sampling(), env, 20)

    played = kept(f"{Path(name).name}.demos", record)
    return ik.Demos([played[i % 20] for i in range(episodes)], played.task)


def trajectories(played):
    """The same episodes, for imitation."""
    return [
        TrajectoryWithRew(np.array(e.observations), e.actions, None, True, e.rewards)
        for e in played
    ]


def observations(name, count):
    steps = demos(name).transitions()
    rows = np.arange(count) % len(steps)
    return steps.obs(rows), steps.actions[rows], steps.next_obs(rows)


def vqvae():
    played = demos(GAME)
    return kept("vqvae", lambda: ik.fit_encoder(ik.VQVAE(played.task), played, 100))


def reward(name, encoder=None, seed=0, **settings):
    played = demos(name)
    return ik.GAIL(played.task, played, ik.GAILConfig(**settings), encoder, seed=seed).reward


def runs(count):
    """Folders of short AIRL runs that differ in their seed."""
    folders = [Path("runs", str(seed)) for seed in range(count)]
    for seed, folder in enumerate(folders):
        if not folder.exists():
            env = ik.make_env(DISCRETE)
            airl = ik.AIRL(env, demos(DISCRETE), ik.AIRLConfig(ranking=None), seed=seed)
            ik.train(airl, env, 4096, run_dir=folder)
    return folders
