"""Stepping environments, and playing whole episodes in them."""

from functools import partial

import gymnasium as gym
import numpy as np
import stable_baselines3 as sb3
from imitation.data import rollout
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

import irlkit as ik
from cases import IMITATION, SB3, Case, peers
from cases.inputs import CONTINUOUS, DISCRETE, GAME

COPIES = 16


def stepping(make, copies=COPIES):
    def maker(steps):
        env = make()
        space = getattr(env, "single_action_space", env.action_space)
        space.seed(0)
        actions = np.array([space.sample() for _ in range(steps)])
        actions = actions.reshape(-1, copies, *space.shape) if copies else actions
        env.reset()

        def job():
            for action in actions:
                env.step(action)

        return job

    return maker


def gymnasium_game():
    env = gym.make(GAME, frameskip=1)
    env = gym.wrappers.AtariPreprocessing(env, screen_size=80)
    return gym.wrappers.Autoreset(gym.wrappers.FrameStackObservation(env, 2))


def playing(play):
    def maker(episodes):
        env = ik.make_env(DISCRETE, COPIES)
        return partial(play, ik.PPO(env).policy, env, episodes)

    return maker


def peer_playing(play):
    def maker(episodes):
        env = make_vec_env(DISCRETE, COPIES)
        return partial(play, sb3.PPO("MlpPolicy", env), env, episodes)

    return maker


def peer_recording(agent, env, episodes):
    until = rollout.make_min_episodes(episodes - COPIES + 1)
    return rollout.generate_trajectories(agent, env, until, np.random.default_rng(0))


def cases():
    def vector(name, steps, peer=None, **options):
        label = ", ".join([name, *options.values()])
        ours = stepping(partial(ik.make_env, name, COPIES, **options))
        return Case(label, steps, "steps", ours, peer and stepping(peer), SB3, parallel=True)

    yield vector("pong", 320, partial(peers.atari, "ALE/Pong-v5", COPIES))
    yield vector("freeway", 320, partial(peers.atari, "ALE/Freeway-v5", COPIES))
    yield vector(GAME, 320, partial(peers.atari, GAME, COPIES))
    yield vector("catcher", 4096)
    yield vector("irlkit/Hunting-v0", 4096)
    yield vector("irlkit/Hunting-v0", 4096, observation="pixels")
    yield vector("irlkit/Tabletop-v0", 4096)
    for name in ("CartPole-v1", DISCRETE, CONTINUOUS):
        yield vector(name, 4096, partial(make_vec_env, name, COPIES))
    single = stepping(lambda: gym.wrappers.Autoreset(ik.make_single_env(GAME)), copies=0)
    yield Case("make_single_env", 200, "steps", single, stepping(gymnasium_game, 0), "Gymnasium")
    yield Case("evaluate", 32, "episodes", playing(ik.evaluate), peer_playing(evaluate_policy), SB3)
    recording = playing(ik.collect_demos), peer_playing(peer_recording)
    yield Case("collect_demos", 32, "episodes", *recording, IMITATION)
