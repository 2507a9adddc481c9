from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
import torch
from scipy.special import logsumexp

import irlkit as ik
from irlkit.core.learner import BaseLearner

STATES, GAMMA = 5, 0.8
TRUE_REWARD = np.array([0.0, 1.0, -0.5, 0.5, 0.0])
NEXT = (np.arange(STATES)[:, None] + [-1, 0, 1]) % STATES


class Ring(gym.Env):
    """Left, stay or right. It is deterministic and decomposable, as AIRL's theorem needs."""

    observation_space, action_space = gym.spaces.Discrete(STATES), gym.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.s, self.t = int(self.np_random.integers(STATES)), 0
        return self.s, {}

    def step(self, action):
        self.s, self.t = int(NEXT[self.s, action]), self.t + 1
        return self.s, np.nan, False, self.t == 20, {}


def soft_optimum(reward):
    values = np.zeros(STATES)
    for _ in range(100):
        q = reward[:, None] + GAMMA * values[NEXT]
        values = logsumexp(q, axis=1)
    return values, q - values[:, None]


def draw(log_pi, obs, rng):
    return (log_pi[obs] + rng.gumbel(size=(len(obs), 3))).argmax(axis=1)


class Planner(BaseLearner):
    """An agent that is exactly soft-optimal for whatever reward it is shown."""

    horizon, gamma, policy = 100, GAMMA, None
    log_pi = np.full((STATES, 3), -np.log(3))

    def act(self, obs):
        return draw(self.log_pi, obs, self.rng), {}

    def log_prob(self, obs, actions):
        return torch.tensor(self.log_pi[obs, actions], dtype=torch.float32)

    def learn(self, batch, view):
        self.log_pi = soft_optimum(self.read_reward())[1]
        return {}


def test_airl_recovers_the_reward_and_the_value_function_of_a_small_mdp():
    env, rng = ik.make_env(Ring), np.random.default_rng(0)
    values, log_pi = soft_optimum(TRUE_REWARD)
    demos = ik.collect_demos(lambda obs: draw(log_pi, obs, rng), env, 3000)
    config = ik.AIRLConfig(
        ranking=None, updates=25, batch_size=512, learning_rate=5e-3, weight_decay=0.0
    )
    planner, states = Planner(env, 0), np.arange(STATES)[:, None]
    airl = ik.AIRL(env, demos, config, learner=planner)
    planner.read_reward = lambda: airl.model.head(states).detach().numpy()
    ik.train(airl, env, 120_000)
    g, h = planner.read_reward(), airl.shaping(states).detach().numpy()
    np.testing.assert_allclose(g - g.mean(), TRUE_REWARD - TRUE_REWARD.mean(), atol=0.1)
    np.testing.assert_allclose(h - h.mean(), values - values.mean(), atol=0.15)


@pytest.fixture(scope="module")
def cartpole_airl(cartpole_demos):
    env = ik.make_env("CartPole-v1")
    airl = ik.AIRL(env, cartpole_demos)
    ik.train(airl, env, 200_000)
    return airl


def test_airl_learns_and_its_saved_reward_trains_a_new_agent(cartpole_airl, tmp_path):
    env = ik.make_env("CartPole-v1", seed=1)
    assert ik.evaluate(cartpole_airl.policy, env, 16).mean > 450
    ik.save(cartpole_airl.reward, tmp_path / "reward")
    agent = ik.PPO(env, seed=1)
    ik.train(agent, env, 200_000, reward=ik.load(tmp_path / "reward"))
    assert ik.evaluate(agent.policy, env, 16).mean > 450


def test_falling_over_costs_more_than_any_step_pays(cartpole_airl):
    fallen, reward = np.float32([[0, 1, 0.2, 2], [0, -1, -0.2, -2]]), cartpole_airl.reward
    assert (reward(fallen, None, fallen, [True, True]) < reward(fallen, None, fallen) - 20).all()


def test_stable_baselines3_trains_on_a_learned_reward(cartpole_airl):
    sb3 = pytest.importorskip("stable_baselines3")
    env = ik.LearnedReward(ik.make_single_env("CartPole-v1"), cartpole_airl.reward)
    obs, _ = env.reset(seed=0)
    _, reward, _, _, info = env.step(0)
    assert reward == cartpole_airl.reward(obs[None])[0] and info["true_reward"] == 1
    model = sb3.PPO("MlpPolicy", env, n_steps=512, n_epochs=4, learning_rate=2e-3, seed=0)
    assert ik.evaluate(model.learn(10_000), ik.make_env("CartPole-v1"), 16).mean > 100
    with pytest.raises(ValueError, match="This reward was made for"):
        ik.LearnedReward(gym.make("Acrobot-v1"), cartpole_airl.reward)


def test_state_only_demonstrations(cartpole_demos):
    env = ik.make_env("CartPole-v1")
    demos = ik.Demos([replace(episode, actions=None) for episode in cartpole_demos], env)
    with pytest.raises(ValueError, match=r"needs actions.*AIRL"):
        ik.BC(env, demos)
    airl = ik.AIRL(env, demos)
    ik.train(airl, env, 80_000)
    assert ik.evaluate(airl.policy, env, 16).mean > 400


class Counting(torch.nn.Module):
    frames = 0

    def __init__(self):
        super().__init__()
        self.conv = torch.nn.Conv2d(1, 2, 8, 8)

    def encode(self, x):
        assert x.dtype == torch.float32 and x.shape[1:] == (1, 80, 80) and x.max() <= 1
        Counting.frames += len(x)
        return self.conv(x)


@pytest.mark.parametrize("encoder", ["vqvae", "own", "none"])
def test_a_pixel_reward_is_a_faithful_snapshot(encoder, catcher_demos, tmp_path):
    env = ik.make_env("catcher", num_envs=4)
    own = Counting() if encoder == "own" else None
    given = ik.fit_encoder(ik.VQVAE(env), catcher_demos, 50) if encoder == "vqvae" else own
    airl = ik.AIRL(env, catcher_demos, ik.AIRLConfig(updates=1), encoder=given)
    Counting.frames = 0
    ik.train(airl, env, 1000, run_dir=tmp_path)
    if own:
        # Each frame once, and the two that each rollout or episode starts with.
        assert 1000 < Counting.frames < 1100
        with pytest.raises(ValueError, match=r"encoder=Counting\("):
            ik.load(tmp_path / "reward")
    reward, obs = airl.reward, catcher_demos[0].observations[:70]
    values = reward(obs, None, obs)
    assert values.shape == (70,) and values.std() > 0.01
    ik.train(airl, env, 1200)
    assert (airl.reward(obs) != values).any()
    loaded = ik.load(tmp_path / "reward", encoder=own and Counting())
    np.testing.assert_array_equal(reward(obs, None, obs), values)
    np.testing.assert_array_equal(loaded(obs, None, obs), values)
    np.testing.assert_allclose([loaded(o[None])[0] for o in obs], values, atol=1e-3)
    if encoder == "vqvae":
        program = ik.export_reward(reward).module()
        for n in (1, 70):
            exported = program(
                torch.tensor(obs[:n]), torch.tensor(obs[:n]), torch.zeros(n, dtype=torch.bool)
            )
            np.testing.assert_allclose(exported, values[:n], atol=1e-3)


@pytest.mark.parametrize("preset", [ik.AIRLConfig.thesis, ik.AIRLConfig.cnn_airl])
def test_the_published_presets_tell_the_expert_from_the_agent(preset):
    env = ik.make_env("catcher", num_envs=2)
    left, right = (ik.collect_demos(lambda o, a=a: np.full(len(o), a), env, 2) for a in (0, 1))
    config = replace(preset(), updates=40, batch_size=32)
    airl = ik.AIRL(env, right, config, encoder=ik.Downsample(env))
    [metrics] = ik.train(airl, env, 256)
    assert "ranking_accuracy" not in metrics
    assert airl.reward(right[0].observations).mean() > airl.reward(left[0].observations).mean() + 1


def test_a_saturated_discriminator_warns(cartpole_demos):
    env = ik.make_env("CartPole-v1")
    foreign = ik.Demos(
        [
            replace(e, observations=e.observations + np.float32([2, 0, 0, 0]))
            for e in cartpole_demos
        ],
        env,
    )
    with pytest.warns(UserWarning, match="almost perfectly"):
        ik.train(ik.GAIL(env, foreign, ik.GAILConfig(updates=30, learning_rate=3e-3)), env, 20_000)


def test_short_episodes_without_end_flags_warn(cartpole_demos):
    env = ik.make_env("CartPole-v1")
    with pytest.warns(UserWarning, match="none is marked as terminated"):
        ik.AIRL(env, ik.Demos([ik.Episode(cartpole_demos[0].observations[:80])], env))


def test_ending_pays_where_the_expert_finishes_fast():
    env = ik.make_env("Acrobot-v1")
    demos = ik.collect_demos(lambda obs: np.where(obs[:, 5] > 0, 2, 0), env, 16)
    airl = ik.AIRL(env, demos)
    ik.train(airl, env, 60_000)
    # Random play scores about −500, and the demonstrator about −85.
    assert airl.reward.scale.bonus > 0 and ik.evaluate(airl.policy, env, 16).mean > -125
