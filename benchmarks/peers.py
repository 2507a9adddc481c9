"""The peers, set up to do the same work as irlkit. Each function returns ``advance(steps)``."""

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.torch_layers import NatureCNN
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecFrameStack,
    VecTransposeImage,
)


def _pong_env():
    import ale_py

    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    # Stable-Baselines3 resizes and greys the RGB screen itself.
    return gym.make("ALE/Pong-v5", frameskip=1, repeat_action_probability=0.25)


def pong(num_envs, subprocesses):
    env = make_atari_env(
        _pong_env,
        num_envs,
        seed=0,
        wrapper_kwargs={"screen_size": 80, "terminal_on_life_loss": False},
        vec_env_cls=SubprocVecEnv if subprocesses else DummyVecEnv,
        vec_env_kwargs={"start_method": "fork"} if subprocesses else None,
    )
    return VecTransposeImage(VecFrameStack(env, 2))


def model(policy, env, config):
    """Stable-Baselines3's PPO with the settings of an irlkit ``PPOConfig``."""
    return PPO(
        policy,
        env,
        learning_rate=config.learning_rate,
        n_steps=config.horizon,
        batch_size=config.minibatch_size,
        n_epochs=config.epochs,
        clip_range=config.clip,
        ent_coef=config.entropy,
        seed=0,
    )


def ppo_pong(config, num_envs, subprocesses):
    agent = model("CnnPolicy", pong(num_envs, subprocesses), config)
    return lambda steps: agent.learn(steps, reset_num_timesteps=False)


def ppo_cartpole(config, num_envs):
    agent = model("MlpPolicy", make_vec_env("CartPole-v1", num_envs, seed=0), config)
    return lambda steps: agent.learn(steps, reset_num_timesteps=False)


def airl_pong(config, num_envs, demos, subprocesses, folder):
    from imitation.algorithms.adversarial.airl import AIRL
    from imitation.data.types import Trajectory
    from imitation.rewards.reward_nets import RewardNet, ShapedRewardNet
    from imitation.util import logger

    env = pong(num_envs, subprocesses)

    def head():
        layers = NatureCNN(env.observation_space), torch.nn.Linear(512, 1), torch.nn.Flatten(0)
        return torch.nn.Sequential(*layers)

    class StateReward(RewardNet):
        def __init__(self):
            super().__init__(env.observation_space, env.action_space)
            self.head = head()

        def forward(self, state, action, next_state, done):
            return self.head(state)

    trainer = AIRL(
        demonstrations=[Trajectory(np.array(e.observations), e.actions, None, True) for e in demos],
        demo_batch_size=config.batch_size,
        venv=env,
        gen_algo=model("CnnPolicy", env, config.ppo),
        reward_net=ShapedRewardNet(StateReward(), head(), config.ppo.gamma),
        n_disc_updates_per_round=config.updates,
        allow_variable_horizon=True,
        log_dir=folder,
        custom_logger=logger.configure(folder, []),
    )
    return trainer.train
