"""Stable-Baselines3's learners and imitation's pixel AIRL, set up by irlkit's configs."""

import ale_py
import gymnasium as gym
import numpy as np
import stable_baselines3 as sb3
import torch
from imitation.algorithms.adversarial.airl import AIRL
from imitation.rewards.reward_nets import RewardNet, ShapedRewardNet
from imitation.util import logger
from sb3_contrib import TRPO
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.torch_layers import NatureCNN
from stable_baselines3.common.vec_env import VecFrameStack, VecTransposeImage

from cases import inputs


def atari(name, num_envs, size=80, stack=2, seed=0, **options):
    """Its own Atari pipeline, by default with frames of irlkit's size."""

    def make():
        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        return gym.make(name, frameskip=1, repeat_action_probability=0.25)

    wrapping = {"screen_size": size, "terminal_on_life_loss": False}
    env = make_atari_env(make, num_envs, seed=seed, wrapper_kwargs=wrapping, **options)
    return VecTransposeImage(VecFrameStack(env, stack))


def ppo(env, config):
    return sb3.PPO(
        "CnnPolicy" if len(env.observation_space.shape) == 3 else "MlpPolicy", env,
        learning_rate=config.learning_rate, n_steps=config.horizon,
        batch_size=config.minibatch_size, n_epochs=config.epochs, clip_range=config.clip,
        ent_coef=config.entropy, seed=0,
    )  # fmt: skip


def learner(method, env, c):
    """The same method, with the sizes and the update counts of the config ``c``."""
    if method == "PPO":
        return ppo(env, c)
    shared = {"policy_kwargs": {"net_arch": list(c.hidden)}, "seed": 0, "device": "cpu"}
    if method == "A2C":
        return sb3.A2C("MlpPolicy", env, n_steps=c.horizon, **shared)
    if method == "TRPO":
        return TRPO(
            "MlpPolicy", env, n_steps=c.horizon, batch_size=c.minibatch_size,
            cg_max_steps=c.cg_steps, n_critic_updates=c.value_epochs,
            sub_sampling_factor=c.horizon * env.num_envs // c.fisher_steps, **shared,
        )  # fmt: skip
    if method == "DQN":
        shared |= {"exploration_fraction": c.exploration, "exploration_final_eps": c.epsilon}
    if method == "DDPG":
        shared["action_noise"] = NormalActionNoise(np.zeros(1), np.full(1, c.noise))
    return getattr(sb3, method)(
        "MlpPolicy", env, train_freq=c.horizon, batch_size=c.batch_size, n_steps=c.n_step,
        gradient_steps=round(c.horizon * env.num_envs * c.updates_per_step),
        learning_starts=c.warmup_steps, **shared,
    )  # fmt: skip


def nature_head(space):
    return torch.nn.Sequential(NatureCNN(space), torch.nn.Linear(512, 1), torch.nn.Flatten(0))


class StateReward(RewardNet):
    """A Nature CNN of the state alone."""

    def __init__(self, observation_space, action_space):
        super().__init__(observation_space, action_space)
        self.head = nature_head(observation_space)

    def forward(self, state, action, next_state, done):
        return self.head(state)


def pixel_airl(env, demos, config, agent, folder="peer"):
    reward = StateReward(env.observation_space, env.action_space)
    return AIRL(
        demonstrations=inputs.trajectories(demos),
        demo_batch_size=config.batch_size,
        venv=env,
        gen_algo=agent,
        reward_net=ShapedRewardNet(reward, nature_head(env.observation_space), agent.gamma),
        n_disc_updates_per_round=config.updates,
        allow_variable_horizon=True,
        log_dir=folder,
        custom_logger=logger.configure(folder, []),
    )
