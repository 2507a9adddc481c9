"""The imitation and reward learners beside AIRL's default."""

from dataclasses import replace
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from conftest import balance
from gymnasium import spaces
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp
from toys import ACTIONS, OBSERVATIONS, VECTOR, Counter, Match, corner

import irlkit as ik
from irlkit.core.learner import BaseLearner
from irlkit.core.spaces import as_env_form
from irlkit.irl.gan_gcl import log_partition
from irlkit.irl.gcl import sampled_likelihood
from irlkit.irl.trajectories import Unfinished
from irlkit.storage import files

PPO = ik.PPOConfig(horizon=32, epochs=2)
QUICK = {"ppo": PPO, "updates": 2, "update_every": 128}
RANKING = ik.RankingConfig(length=4, clone_updates=100, pretrain_updates=100)
FEW = ik.PreferencesConfig(
    PPO, window=20, queries=20, pretrain_updates=4, updates=2, update_every=128
)


def steady(clips):
    assert all(clip.rewards is None for clip in clips)
    return [-np.abs(clip.observations[:, 2]).mean() for clip in clips]


def replaying(kind, env, seed=0, **settings):
    config = getattr(ik, f"{kind.__name__}Config")
    small = {"warmup_steps": 100, "updates_per_step": 0.05, "hidden": (32,), "batch_size": 32}
    return kind(env, config(**small | settings), seed)


def adversarial(kind, inner=None, **settings):
    config = getattr(ik, f"{kind.__name__}Config")(**QUICK | settings)
    return lambda env, demos, seed: kind(
        env, demos, config, learner=inner and inner(env, seed), seed=seed
    )


METHODS = {
    "dagger": lambda env, demos, seed: ik.DAgger(env, demos[:1], expert=balance, seed=seed),
    "sqil-dqn": lambda env, demos, seed: ik.SQIL(env, demos, learner=replaying(ik.DQN, env, seed)),
    "sqil-sac": lambda env, demos, seed: ik.SQIL(env, demos, learner=replaying(ik.SAC, env, seed)),
    "gail-actions": adversarial(ik.GAIL, state_only=False),
    "gail-wasserstein": adversarial(ik.GAIL, critic="wasserstein"),
    "gail-trpo": adversarial(
        ik.GAIL, lambda env, seed: ik.TRPO(env, ik.TRPOConfig(horizon=32), seed)
    ),
    "gail-sac": adversarial(ik.GAIL, lambda env, seed: replaying(ik.SAC, env, seed)),
    "gcl": adversarial(ik.GCL),
    "gan-gcl": adversarial(ik.GANGCL),
    "airl-actions": adversarial(ik.AIRL, state_only=False, ranking=RANKING),
    "airl-dqn": adversarial(
        ik.AIRL, lambda env, seed: replaying(ik.DQN, env, seed), ranking=RANKING
    ),
    "airl-sac": adversarial(
        ik.AIRL, lambda env, seed: replaying(ik.SAC, env, seed), ranking=None, agent_reward="logit"
    ),
    "judge": lambda env, demos, seed: ik.Preferences(env, None, FEW, seed=seed, judge=steady),
    "rankings-and-judge": lambda env, demos, seed: ik.Preferences(
        env, demos, FEW, seed=seed, rankings=[[3, 1, 2], [0, 4]], judge=steady
    ),
    "density": lambda env, demos, seed: ik.Density(env, demos, ik.DensityConfig(PPO), seed=seed),
}


class Crashing(gym.vector.VectorWrapper):
    def __init__(self, env, after):
        super().__init__(env)
        self.after = after

    def step(self, actions):
        self.after -= 1
        if self.after == 0:
            raise SystemExit
        return self.env.step(actions)


@pytest.mark.parametrize("name", METHODS)
def test_the_seed_alone_decides_the_weights(name, cartpole_demos, tmp_path):
    """A run that breaks, and whose true rewards are all NaN, ends as a plain one does."""

    def run(folder, env, demos, seed=0):
        learner = METHODS[name](env, demos, seed)
        ik.train(learner, env, 700, run_dir=tmp_path / folder, checkpoint_seconds=0)
        saved = [
            path for path in (tmp_path / folder).iterdir() if path.name in ("policy", "reward")
        ]
        assert len(saved) == 1 + hasattr(learner, "reward")
        return {path.name: files.fingerprint(ik.load(path).to_state()["weights"]) for path in saved}

    env, before = ik.make_env("CartPole-v1", 4), torch.get_rng_state()
    blind = gym.wrappers.vector.TransformReward(ik.make_env("CartPole-v1", 4), lambda r: r * np.nan)
    hidden = ik.Demos([replace(e, rewards=e.rewards * np.nan) for e in cartpole_demos], env)
    with pytest.raises(SystemExit):
        run("broken", Crashing(blind, 140), hidden)
    assert 0 < files.read(tmp_path / "broken/checkpoint")[1]["steps"] < 600
    plain = run("plain", env, cartpole_demos)
    assert run("broken", blind, hidden) == plain != run("other", env, cartpole_demos, seed=1)
    assert torch.equal(before, torch.get_rng_state())


class Line(gym.Env):
    """A point to steer to the origin in episodes of one length, so that surviving is no help."""

    observation_space = spaces.Box(-2, 2, (1,), np.float32)

    def __init__(self, discrete):
        self.action_space = spaces.Discrete(3) if discrete else spaces.Box(-1, 1, (2,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.t = self.np_random.choice([-0.5, 0.5]), 0
        return np.float32([self.x]), {}

    def step(self, action):
        push = action[0] if np.ndim(action) else action - 1
        self.x, self.t = min(max(self.x + 0.25 * push, -2), 2), self.t + 1
        return np.float32([self.x]), -abs(self.x), False, self.t == 32, {}


def homing(discrete):
    if discrete:
        return lambda obs: 1 - np.sign(obs[:, 0]).astype(int)
    return lambda obs: np.clip(-4 * obs, -1, 1) * [1, 0]


def near(clips):
    return [-np.abs(clip.observations).mean() for clip in clips]


def ranked(env, demos):
    mixed = ik.Demos([*demos[:2], *ik.collect_demos(ik.PPO(env).policy.sampling(), env, 16)], env)
    config = ik.PreferencesConfig(pretrain_updates=100)
    return ik.Preferences(env, mixed, config, rankings=[np.argsort(-mixed.returns)])


def eager(kind, env):
    return replaying(kind, env, gamma=0.75, updates_per_step=0.15, learning_rate=3e-3)


def brisk(kind, inner=None, **settings):
    config = getattr(ik, f"{kind.__name__}Config")(learning_rate=3e-3, ceiling=1.0, **settings)
    return lambda env, demos: kind(env, demos, config, learner=inner and inner(env))


DQN, SAC, SHORT = partial(eager, ik.DQN), partial(eager, ik.SAC), ik.PreferencesConfig(length=4)
#: Each maker, and whether its actions are discrete.
LEARNING = {
    "dagger": (lambda env, d: ik.DAgger(env, expert=homing(False)), False),
    "sqil-dqn": (lambda env, d: ik.SQIL(env, d, learner=DQN(env)), True),
    "sqil-sac": (lambda env, d: ik.SQIL(env, d, learner=SAC(env)), False),
    "gail-actions": (brisk(ik.GAIL, state_only=False), True),
    "gail-wasserstein": (brisk(ik.GAIL, critic="wasserstein"), True),
    "gail-trpo": (brisk(ik.GAIL, ik.TRPO), True),
    "gail-sac": (brisk(ik.GAIL, SAC), False),
    "gcl": (brisk(ik.GCL), True),
    "gan-gcl": (brisk(ik.GANGCL), True),
    "airl-actions": (brisk(ik.AIRL, state_only=False, ranking=None), True),
    "airl-dqn": (brisk(ik.AIRL, DQN, ranking=RANKING), True),
    "airl-sac": (brisk(ik.AIRL, SAC, ranking=None), False),
    "judge": (lambda env, d: ik.Preferences(env, None, SHORT, judge=near), True),
    "rankings": (ranked, True),
    "density": (ik.Density, True),
}


@pytest.mark.parametrize("name", LEARNING)
def test_it_learns_to_reach_a_goal(name):
    make, discrete = LEARNING[name]
    env = ik.make_env(lambda: Line(discrete))
    learner = make(env, ik.collect_demos(homing(discrete), env, 16))
    on_policy = isinstance(getattr(learner, "agent", None), ik.PPO | ik.TRPO)
    ik.train(learner, env, 20_000 if on_policy else 5000)
    # The expert scores −0.25, and standing still −16.
    assert ik.evaluate(learner.policy, env, 16).mean > -6


def test_dagger_labels_the_states_that_the_clone_reaches():
    env, asked = ik.make_env(lambda: Line(True)), []

    def expert(obs):
        asked.append(obs)
        return homing(True)(obs)

    dagger = ik.DAgger(env, config=ik.DAggerConfig(mixing=0.0), expert=expert)
    ik.train(dagger, env, 300)
    kept = dagger.labelled.latest(1000)
    np.testing.assert_array_equal(kept.actions, homing(True)(kept.obs()))
    # The expert itself never moves outwards.
    assert np.abs(kept.obs()).max() > 1 and len(asked) < 25


def test_sqil_finishes_where_the_expert_does():
    class Exit(Line):
        def step(self, action):
            obs, _, _, timed_out, _ = super().step(action)
            return obs, -1.0, self.x == 0, timed_out, {}

    env = ik.make_env(lambda: Exit(True))
    demos = ik.collect_demos(homing(True), env, 16)
    sqil = ik.SQIL(env, demos, learner=eager(ik.DQN, env))
    ik.train(sqil, env, 4000)
    assert ik.evaluate(sqil.policy, env, 16).mean == -2
    # 1 / (1 − γ) for the expert's last steps, and 0 for the agent's own.
    assert 1.5 < sqil.agent.q_values(np.float32([[0.25]]), np.array([0]))[0] < 4


def test_importance_sampling_finds_the_partition_function():
    returns, q = np.array([0.0, 1.0, 3.0]), np.array([0.7, 0.2, 0.1])
    drawn = np.repeat([0, 1, 2], [7, 2, 1])
    loss, weights = sampled_likelihood(
        torch.tensor([3.0, 1.0]), torch.tensor(returns[drawn]), torch.tensor(np.log(q[drawn]))
    )
    assert loss.item() == pytest.approx(logsumexp(returns) - 2)
    np.testing.assert_allclose(np.bincount(drawn, weights), np.exp(returns - logsumexp(returns)))


@pytest.mark.parametrize("gap", [-3, 2, 300])
def test_the_partition_function_of_gan_gcl_minimises_its_loss(gap):
    expert, agent = np.array([0.0, 1.0, 4.0]) + gap, np.array([-2.0, 0.5])

    def loss(b):
        return np.log(np.logaddexp(0, b - expert).mean() + np.logaddexp(0, agent - b).mean())

    best = minimize_scalar(loss, bounds=(-10, 310), method="bounded").x
    assert log_partition(torch.tensor(expert), torch.tensor(agent)) == pytest.approx(best, abs=1e-3)


def test_episodes_are_put_together_across_rollouts_but_not_across_resets():
    class Gatherer(BaseLearner):
        horizon, policy, episodes = 2, None, ()
        unfinished = Unfinished()

        def act(self, obs):
            return np.zeros(len(obs), int), {"env": np.arange(len(obs))}

        def learn(self, batch):
            whole = self.unfinished.complete(batch)
            self.episodes += tuple(
                whole.obs(slice(a, a + n)) for a, n in zip(*whole.bounds(), strict=True)
            )
            self.steps += len(batch)
            return {}

    env = ik.make_env(Counter, 2)
    gatherer = Gatherer(env, 0)
    ik.train(gatherer, env, 20)
    ik.train(gatherer, env, 32)
    first, second = [[0, t] for t in range(5)], [[1, t] for t in range(3)]
    assert [e.tolist() for e in gatherer.episodes] == [first] * 2 + [second] * 2 + [first] * 2


def test_a_wasserstein_critic_keeps_its_weights_clipped(cartpole_demos):
    env = ik.make_env("CartPole-v1")
    gail = ik.GAIL(env, cartpole_demos, ik.GAILConfig(critic="wasserstein", weight_clip=0.05))
    assert ik.train(gail, env, 3000)[0]["critic_gap"] > 0
    assert max(p.abs().max() for p in gail.reward.parameters()) == pytest.approx(0.05)


def test_density_is_a_gaussian_kernel_estimate():
    env = ik.make_env(lambda: Line(True))
    points, x = np.float32([[-1], [0], [0.5], [0.5]]), np.linspace(-2, 2, 9, dtype="f")[:, None]
    demos = ik.Demos([ik.Episode(np.concatenate([points, points[:1]]))], env)
    expected = logsumexp(-0.5 * ((x - points.T) / (0.5 * points.std())) ** 2, axis=1) - np.log(4)
    np.testing.assert_allclose(ik.Density(env, demos).reward(x), expected, rtol=1e-4)


def test_preferences_follow_the_rankings_and_not_the_recorded_rewards():
    env = ik.make_env(lambda: Line(True), 4)
    places = np.float32([[1], [-1], [0]])
    demos = ik.Demos([ik.Episode(np.tile(x, (5, 1)), None, np.full(4, x[0])) for x in places], env)
    config = ik.PreferencesConfig(pretrain_updates=50)
    learner = ik.Preferences(env, demos, config, rankings=[[1, 0], [0, 2]])
    ik.train(learner, env, 200)
    assert np.argsort(-learner.reward(places)).tolist() == [1, 0, 2]


def test_a_judge_sees_whole_clips_within_its_budget_and_may_pass():
    env, seen = ik.make_env("CartPole-v1", 4), []

    def judge(clips):
        seen.append(clips)
        return None if len(seen) % 2 else [0, 1, 1]

    learner = ik.Preferences(env, None, replace(FEW, clips=3, length=8), judge=judge)
    ik.train(learner, env, 1500)
    assert 15 < len(seen) <= 20 and len(learner.comparisons) == 3 * (len(seen) // 2)
    assert learner.comparisons.chances[:3].tolist() == [1, 1, 0.5]
    clips = [clip for asked in seen for clip in asked]
    assert all(len(clip) == 8 or clip.terminated for clip in clips)
    for x in (clip.observations for clip in clips):
        np.testing.assert_allclose(np.diff(x[:, 0]), 0.02 * x[:-1, 1], atol=1e-6)


@pytest.mark.parametrize(
    ("kind", "observations", "actions"),
    [(ik.AIRL, "dict", "box"), (ik.Density, "rgb-last", "multi-discrete")],
)
def test_a_reward_of_actions_goes_wherever_a_reward_does(kind, observations, actions, tmp_path):
    def single():
        return Match(OBSERVATIONS[observations], ACTIONS[actions])

    env = ik.make_env(single, 4)
    play = ik.collect_demos(ik.PPO(env).policy.sampling(), env, 4)
    more = {"ranking": None, "updates": 2} if kind is ik.AIRL else {}
    learner = kind(env, play, getattr(ik, f"{kind.__name__}Config")(state_only=False, **more))
    ik.train(learner, env, 100, run_dir=tmp_path)
    reward, episode, ends = ik.load(tmp_path / "reward"), play[0], np.arange(10) % 3 == 0
    obs, after = (as_env_form(x) for x in (episode.observations[:-1], episode.observations[1:]))
    steps = (obs, episode.actions, after, ends)
    values = reward(*steps)
    np.testing.assert_array_equal(values, learner.reward(*steps))
    assert (values != reward(obs, episode.actions[::-1], after, ends)).any()
    with pytest.raises(ValueError, match="no actions were given"):
        reward(obs, None, after)

    tensors = torch.utils._pytree.tree_map(lambda x: torch.tensor(x.copy()), steps)
    ik.export_reward(reward, tmp_path / "reward.pt2")
    exported = torch.export.load(tmp_path / "reward.pt2").module()(*tensors)
    np.testing.assert_allclose(exported, values, rtol=1e-2, atol=0.1)
    np.testing.assert_allclose(
        ik.evaluation.step_rewards(reward, episode), reward(*steps[:3]), atol=1e-3
    )

    wrapped, action = ik.LearnedReward(single(), reward), corner(ACTIONS[actions], 1)
    wrapped.reset(seed=0)
    [expected] = reward(wrapped._obs, action[None])
    assert wrapped.step(action)[1] == expected

    untrained = ik.evaluation.untrained_reward(reward, env)
    ik.save(untrained, tmp_path / "untrained")
    assert not ik.load(tmp_path / "untrained").state_only
    assert ik.evaluation.epic(reward, untrained, play, draws=4) > 0.05
    assert ik.evaluation.saliency(reward, play, [0]).any()


def test_a_reward_of_actions_teaches_what_no_reward_of_states_can():
    env = ik.make_env(lambda: Match(VECTOR, spaces.Discrete(2)))
    demos = ik.collect_demos(lambda obs: (obs[:, 0] > 0).astype(int), env, 16)
    airl = ik.AIRL(env, demos, ik.AIRLConfig(state_only=False, ranking=None))
    ik.train(airl, env, 4000)
    assert ik.evaluation.retrain(airl.reward, env, 4000, episodes=4).evaluation.mean == 10


@pytest.mark.parametrize("name", ["gcl", "gan-gcl", "density", "judge", "gail-dqn"])
def test_it_reads_pixels_through_an_encoder(name, tmp_path):
    env = ik.make_env(lambda: Match(OBSERVATIONS["stacked-rgb"], ACTIONS["discrete"]), 2)
    demos, encoder = ik.collect_demos(ik.PPO(env).policy, env, 2), ik.Downsample(env)
    learner = {
        "gcl": lambda: ik.GCL(env, demos, ik.GCLConfig(batch_size=32), encoder),
        "gan-gcl": lambda: ik.GANGCL(env, demos, ik.GANGCLConfig(batch_size=32), encoder),
        "density": lambda: ik.Density(env, demos, None, encoder),
        "judge": lambda: ik.Preferences(env, None, replace(FEW, length=4), encoder, judge=near),
        "gail-dqn": lambda: ik.GAIL(env, demos, None, encoder, replaying(ik.DQN, env)),
    }[name]()
    ik.train(learner, env, 150, run_dir=tmp_path)
    obs, loaded = demos[0].observations, ik.load(tmp_path / "reward")
    np.testing.assert_array_equal(loaded(obs), learner.reward(obs))
    assert isinstance(loaded.encoder.encoder, ik.Downsample) and np.ptp(loaded(obs)) > 0


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda env, d, bare: ik.SQIL(env, bare), "SQIL needs actions"),
        (lambda env, d, bare: ik.SQIL(env, d, learner=ik.PPO(env)), "must replay experience"),
        (lambda env, d, bare: ik.DAgger(env, bare, expert=balance), "DAgger needs actions"),
        (lambda env, d, bare: ik.DAgger(env, expert=ik.PPO(env)), "expert must be a policy"),
        (lambda env, d, bare: ik.DAgger(env, expert=ik.load_expert("pong")), "expert was made for"),
        (lambda env, d, bare: ik.DAgger(env, expert=lambda obs: obs[:, 0] + 7), "outside Discrete"),
        (lambda env, d, bare: ik.GAIL(env, bare, ik.GAILConfig(state_only=False)), "needs actions"),
        (lambda env, d, bare: ik.GAIL(env, d, ik.GAILConfig(critic="hinge")), "must be one of"),
        (lambda env, d, bare: ik.GCL(env, d, learner=ik.BC(env, d)), "must maximise a reward"),
        (lambda env, d, bare: ik.Preferences(env, d), "rankings of them, or a judge"),
        (lambda env, d, bare: ik.Preferences(env, d, rankings=[0, 1]), "two or more different"),
        (lambda env, d, bare: ik.Preferences(env, d, rankings=[[0, 10]]), "from 0 to 9"),
        (lambda env, d, bare: ik.Preferences(env, d, rankings=[[2, 2]]), "two or more different"),
        (lambda env, d, bare: ik.Preferences(env, judge=lambda clips: True), "return 2 numbers"),
    ],
)
def test_errors_name_their_cause(make, words, cartpole_demos):
    env = ik.make_env("CartPole-v1", 4)
    bare = ik.Demos([replace(cartpole_demos[0], actions=None)], env)
    with pytest.raises((TypeError, ValueError), match=words):
        ik.train(make(env, cartpole_demos, bare), env, 200)


@pytest.mark.parametrize(("state_only", "slope"), [(True, 30), (False, 30 + 8)])
def test_steepness_is_the_squared_gradient_between_the_players(state_only, slope, cartpole_demos):
    gail = ik.GAIL(ik.make_env("CartPole-v1"), cartpole_demos, ik.GAILConfig(state_only=state_only))
    gail.model.head.score = lambda s, a: (
        s @ torch.arange(1.0, 5) + (0 if a is None else 2 * a.sum(1))
    )
    pair = (gail.expert, np.arange(3)), (gail.expert, np.arange(3, 6))
    assert gail.model.steepness(pair, np.full((3, 1), 0.5, np.float32)) == slope


def test_a_gradient_penalty_flattens_the_reward(cartpole_demos):
    def spread(penalty):
        env = ik.make_env("CartPole-v1", 4)
        config = ik.GAILConfig(PPO, updates=40, learning_rate=3e-3, gradient_penalty=penalty)
        ik.train(gail := ik.GAIL(env, cartpole_demos, config), env, 256)
        return gail.model.raw_steps(gail.recent.latest(128)).std()

    assert spread(10.0) < spread(0.0) / 3
