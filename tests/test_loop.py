from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from hypothesis import given
from hypothesis import strategies as st
from toys import Counter, Match, image

import irlkit as ik
from irlkit.data.replay import Replay, segments
from irlkit.loop.actor import Actor

MODES = [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP]


def zeros(obs):
    return np.zeros(len(obs), int)


def rollout(env, horizon):
    return Actor(env, ik.PPO(env), log_actions=False).rollout(horizon)


@pytest.mark.parametrize("mode", MODES)
def test_no_transition_spans_two_episodes(mode):
    batch = rollout(SyncVectorEnv([Counter] * 2, autoreset_mode=mode, copy=False), 20)
    assert len(batch) == (40 if mode == AutoresetMode.SAME_STEP else 32)
    assert (batch.next_obs() - batch.obs() == [0, 1]).all()
    assert set(batch.next_obs()[batch.truncated, 1]) == {5}
    assert set(batch.next_obs()[batch.terminated, 1]) == {3}
    goes_on = np.flatnonzero(~batch.last)
    np.testing.assert_array_equal(batch.obs(goes_on + 1), batch.next_obs(goes_on))


@pytest.mark.parametrize("mode", MODES)
def test_a_time_out_bootstraps_from_the_real_last_observation(mode):
    env = SyncVectorEnv([Counter], autoreset_mode=mode)
    config = ik.PPOConfig(gamma=0.5, gae_lambda=0.0, scale_rewards=False, normalise=False)
    ppo, batch = ik.PPO(env, config), rollout(env, 9)
    ppo.net.forward = lambda x: (None, 10 * x[:, 1])
    advantages = ppo.advantages(batch, 10 * batch.obs()[:, 1], lam=0.0)
    # 1 + 0.5 × 50 − 40 at the time-out, and 1 − 20 at the termination.
    assert advantages[[4, 7]].tolist() == [-14, -19]


def test_a_frame_is_stored_once():
    batch = rollout(ik.make_env("catcher", num_envs=2, stack=4), 30)
    assert batch.frames.shape == (2 * (30 + 4), 80, 80) and batch.frames.dtype == np.uint8


def test_planes_that_are_no_sliding_window_are_kept_whole():
    env = ik.make_env(lambda: Match(image(2, 8, 8), gym.spaces.Discrete(2)), num_envs=2)
    batch, demos = rollout(env, 25), ik.collect_demos(zeros, env, 2)
    for obs in (batch.obs(), batch.next_obs(), demos[1].observations, demos.transitions().obs()):
        assert (obs[:, 0] == obs[:, 1]).all() and len(np.unique(obs)) == 2


@pytest.mark.parametrize("mode", MODES)
def test_evaluation_is_not_biased_towards_short_episodes(mode):
    limits = [lambda n=n: gym.wrappers.TimeLimit(Counter(), n) for n in (1, 9)]
    result = ik.evaluate(zeros, SyncVectorEnv(limits, autoreset_mode=mode), episodes=5, seed=0)
    assert result.returns.tolist() == [1, 5, 1, 3, 1] and result.mean == 2.2
    assert result.interval[0] == 1 and 3 < result.interval[1] < 4.3


def test_an_endless_episode_is_an_error_and_not_a_hang(monkeypatch):
    monkeypatch.setattr("irlkit.loop.episodes.MAX_EPISODE_STEPS", 50)
    with pytest.raises(RuntimeError, match="time limit"):
        ik.evaluate(zeros, ik.make_env("CliffWalking-v1", 1), 1)


def test_steps_are_a_lifetime_total(capsys):
    env = ik.make_env("CartPole-v1", num_envs=4)
    ppo = ik.PPO(env)
    for total in (300, 500):
        ik.train(ppo, env, total)
        assert total <= ppo.steps < total + 4
    assert ik.train(ppo, env, 400) == []
    assert "already" in capsys.readouterr().err


def test_a_given_reward_replaces_the_environments():
    env = ik.make_env(lambda: Match(gym.spaces.Discrete(2), gym.spaces.Discrete(2)))
    ppo = ik.PPO(env)
    ik.train(ppo, env, 5000, reward=lambda obs, actions, *_: 1.0 * (obs != actions))
    assert ppo.policy(np.array([0, 1])).tolist() == [1, 0]


@given(st.integers(5, 60), st.lists(st.integers(2, 12), min_size=1, max_size=8))
def test_replay_holds_the_latest_whole_batches(capacity, horizons):
    env = SyncVectorEnv([Counter], autoreset_mode=AutoresetMode.SAME_STEP)
    actor, replay, rng, seen = (
        Actor(env, ik.PPO(env), False),
        Replay(capacity),
        np.random.default_rng(0),
        [],
    )
    for horizon in horizons:
        batch = actor.rollout(horizon)
        replay.add(replace(batch, codes=-batch.frames))
        seen += batch.obs().tolist()
    restored = Replay(1)
    restored.load_state_dict(replay.state_dict())
    sample = restored.data.take(restored.rows(2000, rng))
    assert horizons[-1] <= len(restored) <= max(capacity, *horizons)
    assert np.unique(sample.obs(), axis=0).tolist() == seen[-len(restored) :]
    assert (sample.next_obs() - sample.obs() == [0, 1]).all()
    assert (sample.codes[sample.index] == -sample.frames[sample.index]).all()


def test_segments_stop_at_ends_and_prefer_to_be_whole():
    batch = rollout(SyncVectorEnv([Counter], autoreset_mode=AutoresetMode.SAME_STEP), 10)
    rows, real, absorbed = segments(batch, np.array([3, 0, 6]), length=3, count=3)
    assert rows.tolist() == [[0, 1, 2], [6, 7, 7], [3, 4, 4]]
    assert real.sum(axis=1).tolist() == [3, 2, 2] and absorbed.sum(axis=1).tolist() == [0, 1, 0]


def test_bad_input_is_named(cartpole_demos):
    env = ik.make_env("CartPole-v1", 2)
    ppo = ik.PPO(env)
    for call, error, words in [
        (lambda: ik.train(ppo, gym.make("CartPole-v1"), 10), TypeError, "vector environment"),
        (lambda: ik.train(ppo, ik.make_env("Acrobot-v1", 1), 10), ValueError, "made for"),
        (lambda: ik.train(ppo, env, -5), ValueError, "steps"),
        (lambda: ik.train(ppo, env, 10, reward=ppo.policy), TypeError, "Expected a reward"),
        (lambda: ik.train(ppo, env, 10, reward=lambda *_: 1.0), ValueError, "shape"),
        (lambda: ik.train(ik.BC(env, cartpole_demos), env, 9, zeros), ValueError, "cannot take"),
        (lambda: ik.evaluate(ppo, env), TypeError, "learner.policy"),
        (lambda: ik.evaluate(lambda obs: zeros(obs) + 2, env), ValueError, "Action 2"),
        (lambda: ik.evaluate(lambda obs: 0, env), ValueError, r"shape \(2,\)"),
        (lambda: ik.evaluate(ik.load_expert("catcher"), env), ValueError, "catcher"),
        (lambda: ppo.policy(np.zeros(4)), ValueError, r"\(batch, 4\), got \(4,\)"),
        (lambda: ik.PPOConfig(gamma=1.5), ValueError, "gamma must be between 0 and 1"),
        (lambda: ik.PPOConfig(epochs=0), ValueError, "epochs must be above 0"),
        (lambda: ik.PPOConfig(objective="klip"), ValueError, "objective must be one of"),
        (lambda: ik.AIRL(env, cartpole_demos, ik.PPOConfig()), TypeError, "AIRLConfig"),
        (lambda: ik.AIRL(ik.make_env("catcher"), cartpole_demos), ValueError, "shape|made for"),
    ]:
        with pytest.raises(error, match=words):
            call()
