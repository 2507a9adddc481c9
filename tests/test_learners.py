"""The same checks over every algorithm."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
import torch
from test_resume import Crashing, power_cut
from toys import ACTIONS, OBSERVATIONS, VECTOR, Match

import irlkit as ik
from irlkit.core.spaces import as_env_form
from irlkit.loop.actor import Actor
from irlkit.storage.files import fingerprint

IMITATORS = {
    "bc": lambda env, demos, seed: ik.BC(env, demos, seed=seed),
    "airl": lambda env, demos, seed: ik.AIRL(env, demos, seed=seed),
    "airl-plain": lambda env, demos, seed: ik.AIRL(
        env, demos, ik.AIRLConfig(ranking=None, agent_reward="logit"), seed=seed
    ),
    "gail": lambda env, demos, seed: ik.GAIL(env, demos, seed=seed),
}
LEARNERS = {"ppo": lambda env, demos, seed: ik.PPO(env, seed=seed), **IMITATORS}


def weights(make, env, demos, seed=0):
    learner = make(env, demos, seed)
    ik.train(learner, env, 2500 if learner.horizon else 20)
    results = [learner.policy, *([learner.reward] if hasattr(learner, "reward") else [])]
    return fingerprint([result.to_state()["weights"] for result in results])


@pytest.mark.parametrize("name", LEARNERS)
def test_the_same_seed_gives_the_same_weights(name, cartpole_demos):
    env, before = ik.make_env("CartPole-v1"), torch.get_rng_state()
    a, b, c = (weights(LEARNERS[name], env, cartpole_demos, seed) for seed in (1, 1, 2))
    assert a == b != c
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize("name", IMITATORS)
def test_an_imitator_never_reads_the_true_reward(name, cartpole_demos):
    env = ik.make_env("CartPole-v1")
    blind = gym.wrappers.vector.TransformReward(ik.make_env("CartPole-v1"), lambda r: r * np.nan)
    demos = ik.Demos([replace(e, rewards=e.rewards * np.nan) for e in cartpole_demos], env)
    assert weights(IMITATORS[name], env, cartpole_demos) == weights(IMITATORS[name], blind, demos)


@pytest.mark.parametrize(
    ("make", "steps"),
    [
        (LEARNERS["ppo"], 50_000),
        (lambda env, *_: ik.PPO(env, ik.PPOConfig(objective="kl")), 50_000),
        (LEARNERS["bc"], 500),
        (LEARNERS["gail"], 80_000),
    ],
    ids=["ppo", "ppo-kl", "bc", "gail"],
)
def test_it_learns_cartpole(make, steps, cartpole_demos):
    env = ik.make_env("CartPole-v1")
    learner = make(env, cartpole_demos, 0)
    ik.train(learner, env, steps)
    assert ik.evaluate(learner.policy, env, 16).mean > 400


SPACES = [(o, "discrete") for o in OBSERVATIONS] + [("vector", "multi-discrete"), ("dict", "box")]


@pytest.mark.parametrize(("observations", "actions"), SPACES)
def test_every_space_learns_saves_and_exports(observations, actions, tmp_path):
    env = ik.make_env(lambda: Match(OBSERVATIONS[observations], ACTIONS[actions]), num_envs=8)
    ppo = ik.PPO(env, ik.PPOConfig(horizon=32, minibatch_size=64, gamma=0.1))
    ik.train(ppo, env, 1500)
    demos = ik.collect_demos(ppo.policy, env, 4)
    assert demos.returns.tolist() == [10] * 4

    airl = ik.AIRL(env, demos, ik.AIRLConfig(updates=1, ranking=ik.RankingConfig(length=4)))
    ik.train(airl, env, 150, run_dir=tmp_path)
    obs, ends = as_env_form(demos[0].observations), np.arange(11) % 3 == 0
    np.testing.assert_array_equal(ik.load(tmp_path / "policy")(obs), airl.policy(obs))
    rewards = ik.load(tmp_path / "reward")(obs, None, obs, ends)
    np.testing.assert_array_equal(rewards, airl.reward(obs, None, obs, ends))

    if actions != "discrete" or observations in ("discrete", "rgb-last"):
        ik.export_reward(airl.reward, tmp_path / "reward.pt2")
        tensors = torch.utils._pytree.tree_map(lambda x: torch.tensor(x.copy()), obs)
        exported = torch.export.load(tmp_path / "reward.pt2").module()(
            tensors, tensors, torch.tensor(ends)
        )
        np.testing.assert_allclose(exported, rewards, rtol=1e-3, atol=1e-2)


def test_ppo_learns_catcher_from_pixels():
    env = ik.make_env("catcher")
    ppo = ik.PPO(env, ik.PPOConfig(horizon=64, minibatch_size=256, learning_rate=3e-3))
    ik.train(ppo, env, 50_000)
    # Random play scores about −6.5.
    assert ik.evaluate(ppo.policy, env, 16).mean > 0


def test_a_policy_is_a_snapshot_that_can_sample():
    env = ik.make_env(lambda: Match(VECTOR, ACTIONS["discrete"]))
    ppo, obs = ik.PPO(env), np.ones((300, 3), np.float32)
    policy = ppo.policy
    before = policy.sampling(1)(obs)
    ik.train(ppo, env, 3000)
    assert set(before) == {5, 6, 7} and len(set(policy(obs))) == 1
    assert (policy.sampling(1)(obs) == before).all() and (policy.sampling(2)(obs) != before).any()
    assert (ppo.policy.sampling(1)(obs) != before).any()


def test_the_thesis_preset_is_the_nature_cnn():
    ppo = ik.PPO(ik.make_env("catcher", 1, stack=1), ik.PPOConfig.thesis())
    sizes = [p.numel() for p in ppo.net.torso.parameters() if p.ndim > 1]
    assert sizes == [8 * 8 * 32, 32 * 4 * 4 * 64, 64 * 3 * 3 * 64, 64 * 6 * 6 * 512]


@pytest.mark.parametrize(("name", "floor"), [("catcher", 100), ("freeway", 29), ("pong", 17)])
def test_the_bundled_experts_play_well(name, floor):
    assert ik.evaluate(ik.load_expert(name), ik.make_env(name, num_envs=3), 3).mean >= floor


REPLAY = {"hidden": (64, 64), "batch_size": 32, "warmup_steps": 64, "horizon": 8, "gamma": 0.1}
REPLAY |= {"updates_per_step": 0.25, "learning_rate": 2e-3, "replay_steps": 200, "n_step": 2}
ROLLOUTS = {"hidden": (16,), "horizon": 8, "gamma": 0.1, "learning_rate": 5e-3}
#: Settings on which each method solves ``Match`` at once, and the actions that it takes.
AGENTS = {
    "DQN": (REPLAY, "discrete", "multi-discrete"),
    "SAC": (REPLAY, "box", "multi-discrete"),
    "DDPG": (REPLAY | {"noise": 0.5, "saturation": 0.03}, "box", "box"),
    "TRPO": (ROLLOUTS | {"max_kl": 0.05, "cg_steps": 3, "value_epochs": 1}, "discrete", "box"),
    "A2C": (ROLLOUTS, "discrete", "box"),
    "REINFORCE": (ROLLOUTS, "box", "multi-discrete"),
}


def agent(name, env, seed=0):
    return getattr(ik, name)(env, getattr(ik, f"{name}Config")(**AGENTS[name][0]), seed)


def match(name, observations, num_envs=4):
    actions = ACTIONS[AGENTS[name][2 if observations in ("discrete", "dict") else 1]]
    return ik.make_env(lambda: Match(OBSERVATIONS[observations], actions), num_envs)


@pytest.mark.parametrize("observations", ["vector", "discrete", "dict", "stacked-rgb"])
@pytest.mark.parametrize("name", AGENTS)
def test_every_agent_learns_and_saves_on_every_space(name, observations, tmp_path):
    env = match(name, observations)
    learner = agent(name, env)
    ik.train(learner, env, 400 if hasattr(learner, "replay") else 800)
    policy = learner.policy
    demos = ik.collect_demos(policy, env, 4)
    assert demos.returns.tolist() == [10] * 4

    obs, sampling = as_env_form(demos[0].observations), policy.sampling(3)
    for original in (policy, sampling):
        ik.save(original, tmp_path / "policy")
        np.testing.assert_array_equal(ik.load(tmp_path / "policy")(obs), original(obs))
    steps = demos.transitions()
    logs = learner.log_prob(steps.obs(), steps.actions)
    assert logs.shape == (40,) and logs.isfinite().all() and not logs.requires_grad


@pytest.mark.parametrize("observations", ["vector", "dict"])
@pytest.mark.parametrize("name", AGENTS)
def test_every_agent_is_seeded_and_resumes_bit_for_bit(name, observations, tmp_path):
    def run(folder, crash_after=-1):
        env = Crashing(match(name, observations), crash_after, power_cut)
        learner = agent(name, env)
        ik.train(learner, env, 250, run_dir=folder, checkpoint_seconds=0)
        return fingerprint([learner.policy.to_state(), learner.rng.bit_generator.state])

    before = torch.get_rng_state()
    with pytest.raises(SystemExit):
        run(tmp_path, crash_after=35)
    assert run(tmp_path) == run(None)
    assert torch.equal(before, torch.get_rng_state())
    env = match(name, observations)
    assert len({fingerprint(agent(name, env, seed).policy.to_state()) for seed in (1, 1, 2)}) == 2


@pytest.mark.parametrize("name", AGENTS)
def test_every_agent_learns_from_the_view_alone(name):
    def trained(hidden):
        env = match(name, "vector")
        learner = agent(name, env)
        actor = Actor(env, learner, log_actions=False)

        def view(batch):
            return replace(batch, rewards=batch.obs()[:, 0])

        for _ in range(4):
            batch = actor.rollout(8)
            learner.learn(replace(batch, rewards=None), view) if hidden else learner.learn(
                view(batch)
            )
        return fingerprint(learner.policy.to_state())

    assert trained(hidden=True) == trained(hidden=False)
