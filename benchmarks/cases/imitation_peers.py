"""imitation's methods, set up by irlkit's configs. Each function returns the job to time."""

from types import SimpleNamespace
from unittest.mock import patch

import gymnasium as gym
import numpy as np
import torch
from imitation.algorithms import bc, dagger, density, sqil
from imitation.algorithms import preference_comparisons as comparisons
from imitation.algorithms.adversarial import airl, gail
from imitation.data import rollout
from imitation.rewards import reward_nets
from imitation.util import logger, networks
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.vec_env import DummyVecEnv

from cases import inputs, peers

QUIET = {"log_rollouts_venv": None, "progress_bar": False}


class Peer:
    """What every job needs: an environment, the demonstrations, and a log that writes nothing."""

    def __init__(self, name, num_envs, demos, folder):
        self.env, self.folder = DummyVecEnv([lambda: gym.make(name)] * num_envs), folder
        self.spaces = self.env.observation_space, self.env.action_space
        self.rng, self.log = np.random.default_rng(0), logger.configure(folder, [])
        self.demos = rollout.flatten_trajectories(inputs.trajectories(demos))

    def _policy(self):
        return ActorCriticPolicy(*self.spaces, lambda _: 1e-3)

    def _cloner(self, config, demos):
        return bc.BC(
            observation_space=self.spaces[0], action_space=self.spaces[1], rng=self.rng,
            policy=self._policy(), demonstrations=demos, batch_size=config.batch_size,
            custom_logger=self.log,
        )  # fmt: skip

    def _reward(self, config):
        return reward_nets.BasicRewardNet(
            *self.spaces, use_action=False, hid_sizes=[config.head.width] * 2,
            normalize_input_layer=networks.RunningNorm,
        )  # fmt: skip

    def _ppo(self, config):
        agent = peers.ppo(self.env, config.ppo)
        agent.set_logger(self.log)
        return agent

    def bc(self, config, steps):
        cloner = self._cloner(config, self.demos)
        return lambda: cloner.train(n_batches=steps, **QUIET)

    def dagger(self, config, steps):
        trainer = dagger.SimpleDAggerTrainer(
            venv=self.env, scratch_dir=self.folder, expert_policy=self._policy(), rng=self.rng,
            bc_trainer=self._cloner(config, None), custom_logger=self.log,
        )  # fmt: skip
        batches = round(config.horizon * self.env.num_envs * config.updates_per_step)
        return lambda: trainer.train(steps, bc_train_kwargs={"n_batches": batches, **QUIET})

    def sqil(self, config, steps):
        updates = round(config.horizon * self.env.num_envs * config.updates_per_step)
        settings = {
            "batch_size": config.batch_size, "train_freq": config.horizon, "seed": 0,
            "gradient_steps": updates, "learning_starts": config.warmup_steps,
            "policy_kwargs": {"net_arch": list(config.hidden)},
        }  # fmt: skip
        trainer = sqil.SQIL(
            venv=self.env, demonstrations=self.demos, policy="MlpPolicy", rl_kwargs=settings,
            custom_logger=self.log,
        )  # fmt: skip
        # Newer Stable-Baselines3 samples have a field that is None, which imitation tries to join.
        joining = SimpleNamespace(cat=lambda pair: None if pair[0] is None else torch.cat(pair))
        return patch.object(sqil, "th", joining)(lambda: trainer.train(total_timesteps=steps))

    def _adversarial(self, kind, reward, config, steps):
        trainer = kind(
            demonstrations=self.demos, demo_batch_size=config.batch_size, venv=self.env,
            gen_algo=self._ppo(config), reward_net=reward, n_disc_updates_per_round=config.updates,
            log_dir=self.folder, custom_logger=self.log,
        )  # fmt: skip
        return lambda: trainer.train(steps)

    def gail(self, config, steps):
        return self._adversarial(gail.GAIL, self._reward(config), config, steps)

    def airl(self, config, steps):
        shaping = reward_nets.BasicPotentialMLP(self.spaces[0], [config.head.width] * 2)
        reward = reward_nets.ShapedRewardNet(self._reward(config), shaping, config.ppo.gamma)
        return self._adversarial(airl.AIRL, reward, config, steps)

    def density(self, config, steps):
        trainer = density.DensityAlgorithm(
            demonstrations=self.demos, venv=self.env, rng=self.rng, rl_algo=self._ppo(config),
            density_type=density.DensityType.STATE_DENSITY, kernel_bandwidth=config.bandwidth,
            custom_logger=self.log,
        )  # fmt: skip
        return lambda: (trainer.train(), trainer.train_policy(steps))

    def preferences(self, config, steps):
        reward, rounds = self._reward(config), steps // config.update_every
        shared = {"rng": self.rng, "custom_logger": self.log}
        # It trains for epochs over a growing set: three make about as many updates as ours.
        fitter = comparisons.BasicRewardTrainer(
            comparisons.PreferenceModel(reward), comparisons.CrossEntropyRewardLoss(),
            batch_size=config.batch_size, epochs=3, **shared,
        )  # fmt: skip
        trainer = comparisons.PreferenceComparisons(
            comparisons.AgentTrainer(self._ppo(config), reward, self.env, **shared), reward,
            rounds - 1, reward_trainer=fitter, fragment_length=config.length,
            initial_comparison_frac=config.first_share, initial_epoch_multiplier=1,
            query_schedule="constant", **shared,
        )  # fmt: skip
        # It also trains its agent once before the iterations that it counts.
        return lambda: trainer.train((rounds - 1) * config.update_every, config.queries)
