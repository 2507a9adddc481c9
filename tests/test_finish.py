"""AIRL's last stage."""

from dataclasses import replace

import numpy as np
import pytest
from test_resume import Crashing, power_cut
from toys import ACTIONS, VECTOR, Match, image

import irlkit as ik
from irlkit.loop.actor import Actor
from irlkit.storage.files import fingerprint

PLAIN = ik.AIRLConfig(
    ik.PPOConfig(horizon=16, learning_rate=0.01, hidden=(8,)), update_every=64, ranking=None
)
FINISHED = replace(PLAIN, cloning_share=0.5, cloning_weight=2.0)


def match(observations=VECTOR):
    return ik.make_env(lambda: Match(observations, ACTIONS["discrete"]), num_envs=4)


def sign(obs):
    return np.where(obs.reshape(len(obs), -1)[:, 0] > 0, 7, 5)


def weights(thing):
    return fingerprint(thing.to_state()["weights"])


def trained(config, *budgets, env=None, **options):
    airl = ik.AIRL(match(), ik.collect_demos(sign, match(), 4), config)
    for steps in budgets:
        ik.train(airl, env or match(), steps, **options)
    return airl


def test_it_teaches_the_policy_and_leaves_the_reward_as_it_was():
    # The states do not depend on the actions here, so a state-only reward cannot teach them.
    finished = trained(FINISHED, 2560)
    assert (finished.brief_episodes, trained(PLAIN, 64).brief_episodes) == (16, 0)
    assert weights(finished.reward) == weights(finished.finish.reward)
    assert ik.evaluate(finished.policy.sampling(), match(), 16).mean > 9
    assert ik.evaluate(trained(PLAIN, 2560).policy.sampling(), match(), 16).mean < 7.5


def test_the_reward_learns_in_each_extension_of_a_run():
    first, extended = trained(FINISHED, 1280), trained(FINISHED, 1280, 1536, 1536)
    assert (extended.finish.start, extended.finish.end) == pytest.approx((1408, 1536), abs=2)
    assert extended.rounds > first.rounds
    assert weights(extended.reward) == weights(extended.finish.reward) != weights(first.reward)


def test_a_run_resumes_inside_it(tmp_path):
    with pytest.raises(SystemExit):
        trained(
            FINISHED,
            640,
            env=Crashing(match(), 130, power_cut),
            run_dir=tmp_path,
            checkpoint_seconds=0,
        )
    assert weights(trained(FINISHED, 640, run_dir=tmp_path).policy) == weights(
        trained(FINISHED, 640).policy
    )


@pytest.mark.parametrize(
    ("observations", "config", "learner", "share"),
    [
        (image(64, 64), None, None, 0.2),
        (image(32, 32), None, None, 0),
        (VECTOR, None, None, 0),
        (image(64, 64), None, ik.DQN, 0),
        (image(64, 64), ik.AIRLConfig.thesis(), None, 0),
        (image(64, 64), ik.AIRLConfig(ranking=ik.RankingConfig(clone_updates=0)), None, 0),
    ],
)
def test_it_is_the_default_only_for_ppo_on_large_images(observations, config, learner, share):
    env = match(observations)
    airl = ik.AIRL(env, ik.collect_demos(sign, env, 1), config, learner=learner and learner(env))
    assert airl.config.cloning_share == share


def test_half_of_the_games_restart_and_their_returns_are_not_logged():
    env = ik.make_env("pong", 2)
    ppo = ik.PPO(env)
    actor = Actor(env, ppo, log_actions=True)
    assert not actor.rollout(20).truncated.any()
    ppo.brief_episodes = 8
    whole, brief = actor.rollout(40).truncated.reshape(2, 40)
    assert not whole.any() and np.diff(np.flatnonzero(brief)).tolist() == [8] * 4
    assert not actor.returns

    resumed = Actor(ik.make_env("pong", 2), ppo, log_actions=True)
    resumed.restore(actor.state_dict())
    assert np.array_equal(resumed.rollout(9).truncated, actor.rollout(9).truncated)


def test_what_it_cannot_do_is_refused():
    env = match()
    demos = ik.collect_demos(sign, env, 1)
    with pytest.raises(ValueError, match="PPO as learner"):
        ik.AIRL(env, demos, FINISHED, learner=ik.DQN(env))
    with pytest.raises(ValueError, match="with actions"):
        ik.AIRL(env, ik.Demos([replace(demos[0], actions=None)], env), FINISHED)
    with pytest.raises(ValueError, match="below 1"):
        ik.AIRLConfig(cloning_share=1)
