"""Encoders, and calling a reward or a policy."""

from functools import partial

import numpy as np
import stable_baselines3 as sb3
import torch
from imitation.rewards.reward_nets import BasicRewardNet
from imitation.rewards.reward_wrapper import RewardVecEnvWrapper
from imitation.util.networks import RunningNorm
from stable_baselines3.common.env_util import make_vec_env

import irlkit as ik
from cases import IMITATION, SB3, Case, inputs, peers
from cases.environments import stepping
from cases.inputs import DISCRETE, GAME
from irlkit.encoders.registry import ENCODERS

NATURE = ik.HeadShape(cnn="nature")


def fitting(kind):
    def maker(steps):
        played = inputs.demos(GAME)
        return partial(ik.fit_encoder, kind(played.task), played, steps)

    return maker


def encoding(kind):
    def maker(count):
        encoder = kind(inputs.demos(GAME).task).requires_grad_(False)
        frames = torch.from_numpy(inputs.observations(GAME, count)[0][:, :1]) / 255
        return lambda: [encoder.encode(batch) for batch in frames.split(64)]

    return maker


def calling(make, name, batch):
    """``make()`` gives a function of observations, actions, next observations and ends."""

    def maker(calls):
        function, steps = make(), (*inputs.observations(name, batch), np.zeros(batch, bool))
        return lambda: [function(*steps) for _ in range(calls)]

    return maker


def peer_reward(name):
    task = inputs.demos(name).task
    spaces = task.observation_space, task.action_space
    if task.pixels:
        return peers.StateReward(*spaces).predict
    options = {"use_action": False, "hid_sizes": [64, 64], "normalize_input_layer": RunningNorm}
    return BasicRewardNet(*spaces, **options).predict


def policy(name, config):
    act = ik.PPO(inputs.demos(name).task, config).policy
    return lambda obs, *_: act(obs)


def peer_policy(name):
    env = peers.atari(name, 1) if name == GAME else make_vec_env(name)
    agent = sb3.PPO("CnnPolicy" if name == GAME else "MlpPolicy", env, n_steps=64)
    return lambda obs, *_: agent.predict(obs, deterministic=True)


def cases():
    for kind in ENCODERS.values():
        if hasattr(kind, "loss"):
            yield Case(f"fit {kind.__name__}", 10, "updates", fitting(kind), parallel=True)
        yield Case(f"run {kind.__name__}", 512, "frames", encoding(kind), parallel=True)

    def pair(what, name, batch, calls, ours, peer=None, peer_name=""):
        makers = calling(ours, name, batch), peer and calling(peer, name, batch)
        label = f"{what}, batch {batch:,}"
        return Case(label, calls, "calls", *makers, peer_name, parallel=name == GAME)

    vectors = partial(inputs.reward, DISCRETE), partial(peer_reward, DISCRETE)
    frames = partial(inputs.reward, GAME, head=NATURE), partial(peer_reward, GAME)
    for batch, calls in ((1, 100), (4096, 1)):
        yield pair("reward on vectors", DISCRETE, batch, calls, *vectors, IMITATION)
        yield pair("reward on frames", GAME, batch, calls, *frames, IMITATION)
        yield pair(
            "reward on codes", GAME, batch, calls, lambda: inputs.reward(GAME, inputs.vqvae())
        )
    for what, name, config in (
        ("vectors", DISCRETE, None),
        ("frames", GAME, ik.PPOConfig.thesis()),
    ):
        sides = partial(policy, name, config), partial(peer_policy, name)
        yield pair(f"policy on {what}", name, 1, 100, *sides, SB3)
    yield Case(
        "LearnedReward", 200, "steps",
        stepping(lambda: ik.LearnedReward(ik.make_single_env(DISCRETE), vectors[0]()), 0),
        stepping(lambda: RewardVecEnvWrapper(make_vec_env(DISCRETE), vectors[1]()), 1), IMITATION,
    )  # fmt: skip
    yield Case(
        "export_reward", 1, "", lambda _: partial(ik.export_reward, vectors[0](), "exported")
    )
