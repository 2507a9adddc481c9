from dataclasses import replace
from itertools import product
from math import sqrt

import numpy as np
import pytest
import torch
from gymnasium import spaces

import irlkit as ik
from irlkit import evaluation as ev

TWO = ik.Task(spaces.Discrete(2), spaces.Discrete(2))


def single_steps(triples):
    """Each (s, a, s′) as an episode of one step."""
    return ik.Demos([ik.Episode(np.array([s, n]), np.array([a])) for s, a, n in triples], TWO)


#: The action names the next state.
CHOOSE = single_steps((s, a, a) for s, a in product((0, 1), repeat=2))


def in_one(s, a, n, terminated=None):
    return s


def staying_in_one(s, a, n, terminated=None):
    return s * a


def upright(obs, actions, next_obs, terminated=None):
    return -np.abs(obs[:, 2]) + 0.1 * actions * next_obs[:, 1]


@pytest.fixture(scope="module")
def env():
    return ik.make_env("CartPole-v1", num_envs=4)


@pytest.fixture(scope="module")
def wandering(env):
    rng = np.random.default_rng(0)
    return ik.collect_demos(lambda obs: rng.integers(2, size=len(obs)), env, 12, seed=0)


@pytest.fixture(scope="module")
def learned(env, cartpole_demos):
    airl = ik.AIRL(env, cartpole_demos, ik.AIRLConfig(ppo=ik.PPOConfig(gamma=0.9), ranking=None))
    ik.train(airl, env, 512)
    return airl.reward


def test_epic_in_closed_form():
    # With γ = ½, the canonical rewards are (0, 1, 0, 1) / 2 and (0, 1, −2, 3) / 4: ρ = 3 / √13.
    distance = ev.epic(in_one, staying_in_one, CHOOSE, gamma=0.5)
    assert distance == pytest.approx(sqrt((1 - 3 / sqrt(13)) / 2))


def test_starc_in_closed_form():
    # State 1 cannot be left. Action 1 beats action 0 by (⅔, 0) under s, and (1, 1) under s + sa.
    trap = single_steps((s, a, s | a) for s, a in product((0, 1), repeat=2))
    distance = ev.starc(in_one, lambda s, a, *_: s + s * a, trap, gamma=0.5, neighbours=2)
    assert distance == pytest.approx(sqrt(2 - sqrt(2)))


def test_starc_ignores_what_the_agent_cannot_influence():
    coin = single_steps(product((0, 1), repeat=3))

    def acting(s, a, n, terminated):
        return a

    def gamble(s, a, n, terminated):
        return 2 * a * n

    assert ev.starc(acting, gamble, coin, neighbours=4) == pytest.approx(0, abs=1e-9)
    assert ev.starc(acting, in_one, coin, neighbours=4) == pytest.approx(1)
    assert ev.starc(ev.constant_reward, in_one, coin, neighbours=4) == 0


@pytest.mark.parametrize("distance", [ev.epic, ev.starc])
@pytest.mark.parametrize(
    ("scale", "shift", "shaping"), [(3, 0, 0), (1, 5, 0), (1, 0, 2), (2, 1, 1)]
)
def test_equivalent_rewards_are_at_zero(distance, scale, shift, shaping, wandering):
    def other(obs, actions, next_obs, terminated):
        potentials = 0.9 * np.sin(next_obs).sum(1) - np.sin(obs).sum(1)
        return scale * upright(obs, actions, next_obs) + shift + shaping * potentials

    assert distance(upright, other, wandering, gamma=0.9) == pytest.approx(0, abs=1e-4)
    if shaping:
        assert distance(upright, other, wandering, gamma=0.5) > 0.1


@pytest.mark.parametrize(("distance", "most"), [(ev.epic, 1), (ev.starc, 2)])
def test_a_negated_reward_is_furthest(distance, most, wandering):
    steps = wandering.transitions()
    assert distance(upright, lambda *x: -upright(*x), steps) == pytest.approx(most)


@pytest.mark.parametrize("distance", [ev.epic, ev.starc])
def test_distances_use_the_rewards_own_discount(distance, learned, wandering):
    def shaped(obs, actions, next_obs, terminated):
        return learned(obs) + 0.9 * next_obs[:, 3] - obs[:, 3]

    assert distance(learned, shaped, wandering) == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("distance", [ev.epic, ev.starc])
def test_a_state_only_reward_sees_each_image_once(distance, catcher_demos):
    seen = []

    def left(obs, *_):
        seen.extend(map(bytes, obs))
        return obs[..., :40].mean(axis=(1, 2, 3))

    def same(obs, *_):
        return obs[..., :40].sum(axis=(1, 2, 3))

    left.state_only = True
    assert distance(left, same, catcher_demos, samples=50) == pytest.approx(0, abs=1e-4)
    assert len(seen) <= 2 * len(set(seen)) <= 200


def test_distances_explain_what_they_cannot_measure():
    with pytest.raises(ValueError, match="second reward is constant"):
        ev.epic(in_one, ev.constant_reward, CHOOSE)
    with pytest.raises(ValueError, match="choice of actions"):
        ev.starc(in_one, staying_in_one, single_steps([(0, 1, 1), (1, 1, 1)]))
    with pytest.raises(ValueError, match="with actions"):
        ev.starc(in_one, in_one, replace(CHOOSE.transitions(), actions=None))
    with pytest.raises(ValueError, match="gamma must be"):
        ev.epic(in_one, in_one, CHOOSE, gamma=1)
    with pytest.raises(ValueError, match="NaN"):
        ev.epic(in_one, lambda s, *_: s * np.nan, CHOOSE)
    with pytest.raises(TypeError, match="Expected Demos"):
        ev.epic(in_one, in_one, np.zeros(3))


def episode(learned, true):
    return ik.Episode(np.array([*learned, 0.0]), rewards=np.array(true, float))


def test_correlation_over_episodes():
    demos = ik.Demos([episode([1], [1]), episode([1, 1], [2, 0]), episode([9], [3])])
    found = ev.return_correlation(in_one, demos)
    assert (found.learned.tolist(), found.true.tolist()) == ([1, 2, 9], [1, 2, 3])
    assert (found.pearson, found.spearman) == pytest.approx((4 / sqrt(19), 1))


def test_segments_stay_within_episodes():
    demos = ik.Demos([episode([1, 2, 3, 4, 50], [0, 0, 1, 1, 9]), episode([5, 6], [2, 2])])
    found = ev.return_correlation(in_one, demos, segment=2)
    assert (found.learned.tolist(), found.true.tolist()) == ([3, 7, 11], [0, 2, 4])
    with pytest.raises(ValueError, match="at least 2 segments of 5 steps"):
        ev.return_correlation(in_one, demos, segment=5)


def test_correlation_needs_true_returns_that_vary():
    with pytest.raises(ValueError, match="same true return, 1,"):
        ev.return_correlation(in_one, ik.Demos([episode([1], [1]), episode([2], [1])]))
    with pytest.raises(ValueError, match="no recorded rewards"):
        ev.return_correlation(in_one, CHOOSE)


def test_normalised_scores():
    seeds = [ik.Evaluation(np.array(r), np.ones(2)) for r in ([-10.0, 10.0], [20.0, 40.0])]
    score = ev.normalised_score(seeds, random=-10, expert=seeds[1])
    assert (score.mean, score.interval) == (0.625, (0.25, 1.0))
    assert str(ev.normalised_score(seeds[0], random=0, expert=20)) == "0.00 (-0.50 to 0.50)"
    with pytest.raises(ValueError, match="must be above"):
        ev.normalised_score(1, random=2, expert=2)
    with pytest.raises(ValueError, match="returns must be"):
        ev.normalised_score([], random=0, expert=1)


def test_action_shares():
    def shares(actions, space):
        task = ik.Task(spaces.Discrete(2), space)
        return ev.action_shares(ik.Demos([ik.Episode(np.zeros(5, int), np.array(actions))], task))

    assert shares([-1, 1, 1, 1], spaces.Discrete(3, start=-1)) == {-1: 0.25, 0: 0, 1: 0.75}
    assert shares([[0, 1], [1, 0]] * 2, spaces.MultiDiscrete([2, 2])) == {(0, 1): 0.5, (1, 0): 0.5}
    with pytest.raises(ValueError, match="discrete actions"):
        shares([[0.5]] * 4, spaces.Box(0, 1, (1,)))


@pytest.mark.parametrize(
    ("shape", "read", "ignored"),
    [
        ((2, 8, 12), (0, 2, 5), (1, 6, 9)),
        ((8, 12, 3), (2, 5, 1), (6, 9, 0)),
        ((8, 12), (2, 5), (6, 9)),
    ],
)
def test_saliency_finds_the_pixel_that_is_read(shape, read, ignored):
    obs = np.full((6, *shape), 10, np.uint8)
    obs[(0, *read)] = obs[(0, *ignored)] = 30

    def reward(obs, *_):
        return obs[(slice(None), *read)]

    expected = np.zeros((2, 8, 12))
    expected[0, 1:4, 4:7] = 5 * np.outer([1, 2, 1], [1, 2, 1])
    np.testing.assert_array_equal(ev.saliency(reward, ik.Episode(obs), [0, 3], patch=2), expected)


def test_saliency_of_features():
    obs = np.array([[4.0, 3, 9], [1, 1, 1], [1, 1, 1], [1, 1, 1]])
    found = ev.saliency(lambda obs, *_: obs @ [2, -1, 0], ik.Episode(obs), [0])
    assert found.tolist() == [[6, 2, 0]]
    with pytest.raises(ValueError, match="from 0 to 2"):
        ev.saliency(in_one, ik.Episode(obs), [3])


def test_dict_observations():
    task = ik.Task(spaces.Dict(a=spaces.Discrete(5), b=spaces.Box(0, 9, (2,))), spaces.Discrete(2))
    obs = {"a": np.array([4, 1, 1, 1]), "b": np.array([[3, 3], [1, 1], [1, 1], [1, 2]])}
    demos = ik.Demos([ik.Episode(obs, np.array([0, 1, 0]))], task)

    def reward(obs, *_):
        return obs["a"] + 5 * obs["b"][:, 1]

    assert ev.saliency(reward, demos, [0]).tolist() == [[3, 0, 10]]
    assert ev.step_rewards(ev.constant_reward, demos).tolist() == [1, 1, 1]
    assert ev.starc(reward, lambda *x: -reward(*x), demos) == pytest.approx(2)


def test_retraining_follows_the_given_reward(env):
    # Pushing left costs, so the best policy topples the pole, which the true reward forbids.
    result = ev.retrain(lambda obs, actions, *_: actions - 1, env, 4096, episodes=3)
    assert ev.action_shares(ik.collect_demos(result.policy, env, 4, seed=0)) == {0: 0, 1: 1}
    assert len(result.evaluation.returns) == 3
    assert result.evaluation.returns.max() < 12
    assert result.metrics[-1]["steps"] >= 4096


def test_retraining_takes_the_rewards_discount_and_each_control(env, learned, tmp_path):
    def run(name, **options):
        result = ev.retrain(learned, env, 64, episodes=1, run_dir=tmp_path / name, **options)
        return ik.read_config(tmp_path / name), result.metrics

    (plain, metrics), (untrained, _) = run("plain"), run("untrained", control="untrained")
    constant, _ = run("constant", control="constant", config=ik.PPOConfig(gamma=0.5))
    assert [c["config"]["gamma"] for c in (plain, untrained, constant)] == [0.9, 0.9, 0.5]
    assert constant["reward"] == "constant_reward"
    assert untrained["reward"] != plain["reward"]
    # A finished run resumes, which also shows that the control is the same each time.
    assert run("untrained", control="untrained")[0] == untrained
    assert run("plain")[1] == metrics


def test_the_untrained_control_is_new_and_standardised(env, learned, wandering):
    obs = wandering.transitions().obs()
    before, control = learned(obs), ev.untrained_reward(learned, env)
    for old, new in zip(learned.head.parameters(), control.head.parameters(), strict=True):
        assert old.shape == new.shape
        assert not torch.equal(old, new) or not old.any()
    assert (control(obs).mean(), control(obs).std()) == pytest.approx((0, 1), abs=0.3)
    np.testing.assert_array_equal(learned(obs), before)


def test_retraining_refuses_bad_controls(env):
    with pytest.raises(ValueError, match="control must be"):
        ev.retrain(upright, env, 64, control="random")
    with pytest.raises(TypeError, match="needs a reward network"):
        ev.retrain(upright, env, 64, control="untrained")


def test_starc_cancels_shaping_on_more_states_than_are_factorised():
    env = ik.make_env("MountainCar-v0", 8)
    played = ik.collect_demos(ik.PPO(env).policy.sampling(), env, 8)

    def plain(obs, actions, next_obs, terminated=None):
        return obs[:, 0] * actions

    def shaped(obs, actions, next_obs, terminated=None):
        return 3 * plain(obs, actions, next_obs) + 0.99 * next_obs[:, 0] - obs[:, 0]

    assert ev.starc(plain, shaped, played) == pytest.approx(0, abs=1e-4)
    assert ev.starc(plain, lambda *step: -plain(*step), played) == pytest.approx(2)
