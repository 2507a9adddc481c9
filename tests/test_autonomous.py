"""The reset-free and single-life methods, on environments of a user's own."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from test_resume import Crashing, outcome, power_cut
from toys import ACTIONS, OBSERVATIONS, Counter, Match

import irlkit as ik
from irlkit import autonomous as au
from irlkit.autonomous.baselines import curriculum
from irlkit.autonomous.bonuses import Classifier, Novelty
from irlkit.core.task import Task
from irlkit.storage.files import fingerprint

MOVES = np.array([(1, 0), (-1, 0), (0, 1), (0, -1)])
START, GOAL = np.array([-0.6, -0.6]), np.array([0.6, 0.2])
RESET_FREE = [ik.MEDAL, au.FBRL, au.R3L, au.VaPRL, au.Naive]
SINGLE_LIFE = [ik.QWALE, au.FineTune, au.FineTuneRND, au.LifeGAIL]
TINY = ik.SACConfig(horizon=8, hidden=(16,), batch_size=16, warmup_steps=32, updates_per_step=0.2)


class Room(gym.Env):
    """Walk to a spot that no single action reaches."""

    observation_space = spaces.Box(-1, 1, (2,), np.float32)

    def __init__(self, discrete=True, start=START, stride=0.2):
        self.discrete, self.start, self.stride = discrete, start, stride
        self.action_space = spaces.Discrete(4) if discrete else spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = np.array(self.start, np.float32)
        return self.x, {}

    def step(self, action):
        move = MOVES[action] if self.discrete else action
        self.x = (self.x + self.stride * move).clip(-1, 1).astype(np.float32)
        done = bool(abs(self.x - GOAL).max() < 0.15)
        return self.x, float(done), done, False, {}


def episodic(discrete=True, num_envs=1):
    return ik.make_env(lambda: gym.wrappers.TimeLimit(Room(discrete), 30), num_envs)


def reset_free(discrete=True, num_envs=1, **options):
    return ik.make_env(lambda: au.ResetFree(Room(discrete, **options), None), num_envs)


def shown(discrete=True):
    rng = np.random.default_rng(0)

    def walk(obs):
        way = (GOAL - obs) / 0.2 + rng.normal(0, 0.5, obs.shape)
        return (way @ MOVES.T).argmax(axis=1) if discrete else way.clip(-1, 1)

    return ik.collect_demos(walk, episodic(discrete), 4)


def quick(env, **changes):
    small = {"horizon": 8, "hidden": (32, 32), "batch_size": 64, "learning_rate": 5e-3}
    more = {"warmup_steps": 100, "gamma": 0.9, "target_rate": 0.05, "updates_per_step": 0.25}
    return replace(au.task_sac(env), **small | more | changes)


def config(kind, **options):
    """Settings for a run that goes on, with short turns."""
    turns = {"turn": 16} if issubclass(kind.settings, au.TurnsConfig) else {}
    return kind.settings(**{"single_life": False, **turns, **options})


def steps_at(points):
    """Steps that reach these points of the room, and start from them."""
    episodes = [ik.Episode(np.array([p, p], np.float32), np.zeros(1, int)) for p in points]
    return ik.Demos(episodes, episodic()).transitions()


def test_reset_free_marks_endings_but_moves_nothing():
    env = au.ResetFree(gym.wrappers.TimeLimit(Counter(), 2), every=7)
    env.reset(seed=0)
    steps = [env.step(0) for _ in range(7)]
    assert [s[3] for s in steps] == [False] * 6 + [True]
    assert env.reset()[0].tolist() == [1, 0]
    assert [env.step(0)[2] for _ in range(3)] == [False, False, True]
    assert env.reset()[0].tolist() == [1, 3] and env.resets == 2
    assert env.reset(seed=0)[0].tolist() == [0, 0]


def test_reset_free_can_hide_endings_and_reports_its_limit():
    made = lambda: au.ResetFree(gym.make("MountainCar-v0"), 300, terminate=False)  # noqa: E731
    env = ik.make_env(made, 1)
    swing = lambda obs: np.where(obs[:, 1] > 0, 2, 0)  # noqa: E731
    [episode] = ik.collect_demos(swing, env, 1)
    assert len(episode) == Task.of(env).time_limit == 300 and episode.observations[:, 0].max() > 0.5
    with pytest.raises(TypeError, match="make_env"):
        au.ResetFree(env)


@pytest.mark.parametrize(("mixup", "log_weight"), [(False, 0), (False, -1), (True, 0)])
def test_the_classifier_finds_the_ratio_of_the_densities(mixup, log_weight):
    classifier = Classifier(Task.of(episodic()), au.BonusConfig(mixup=mixup, learning_rate=5e-3), 0)
    a, b = (0, 0), (1, 1)
    positives, negatives = steps_at([a, a, a, b]), steps_at([a, b, b, b])
    rows = np.arange(4).repeat(64)
    for _ in range(150):
        classifier.update((positives, rows), (negatives, rows), log_weight)
    # −log(1 − C) = log(1 + w p / q). Halfway, mixup gives even odds.
    expected = np.log1p(np.exp(log_weight) * np.array([3, 1 / 3, 1]))
    found = classifier(steps_at([a, b, (0.5, 0.5)]))
    np.testing.assert_allclose(
        found[: 2 + mixup], expected[: 2 + mixup], atol=0.1 if mixup else 0.02
    )


def test_novelty_is_high_where_the_agent_has_not_been():
    novelty = Novelty(Task.of(episodic()), au.BonusConfig(), 0)
    visited = steps_at(np.random.default_rng(0).uniform(-1, 0, (64, 2)))
    for _ in range(100):
        novelty.update((visited, np.arange(64)))
    assert novelty(visited).mean() == pytest.approx(1, abs=0.3)
    assert novelty(steps_at([(1, 1)])) > 4


def test_the_curriculum_picks_the_earliest_good_state_of_each_demonstration():
    episodes = [ik.Episode(np.zeros((n + 1, 2), np.float32)) for n in (4, 3, 2)]
    values = np.array([1, 2, 6, 10, 5, 0, 9, 1, 2.0])
    assert curriculum(ik.Demos(episodes).transitions(), values, 0.5).tolist() == [2, 4, 8]


@pytest.mark.parametrize(
    ("kind", "discrete"),
    [(ik.MEDAL, True), (ik.MEDAL, False), (au.FBRL, True), (au.R3L, False), (au.VaPRL, False),
     ],
)  # fmt: skip
def test_it_learns_without_resets(kind, discrete):
    env, test = reset_free(discrete, 4), episodic(discrete)
    settings = config(kind, sac=quick(env), prior_share=0.25)
    learner = kind(env, shown(discrete), settings)
    assert au.deployed(learner.policy, test, 1).success == 0
    ik.train(learner, env, 3000)
    assert au.deployed(learner.policy, test, 1) == (1, 1)
    assert [e.resets for e in env.unwrapped.envs] == [1] * 4

    if kind in (ik.MEDAL, au.FBRL):
        # From a corner that no demonstration visits, the backward policy finds its targets.
        lost = ik.make_env(lambda: gym.wrappers.TimeLimit(Room(discrete, (-1, 1)), 16), 1)
        path = ik.collect_demos(learner.backward.policy, lost, 1)[0].observations
        targets = START[None] if kind is au.FBRL else learner.prior.frames
        assert abs(path[-1] - targets).max(axis=1).min() < 0.45


@pytest.mark.parametrize(
    ("kind", "discrete"),
    [(au.Naive, True), (ik.QWALE, True), (au.FineTuneRND, False), (au.LifeGAIL, False)],
)
def test_the_methods_with_one_policy_learn_given_resets(kind, discrete):
    env = episodic(discrete, 4)
    learner = kind(env, shown(discrete), config(kind, sac=quick(env), prior_share=0.25))
    ik.train(learner, env, 2500)
    assert au.deployed(learner.policy, env, 1) == (1, 1)


def test_turns_change_on_success_and_on_time():
    env = ik.make_env(lambda: au.ResetFree(Counter(), 6), 1)
    demos = ik.Demos([ik.Episode(np.zeros((3, 2), np.float32))], env)
    medal = ik.MEDAL(env, demos, ik.MEDALConfig(replace(TINY, horizon=1), turn=4))
    turns, learn = [], medal.learn
    medal.learn = lambda batch: turns.append(int(batch.extras["backward"][0])) or learn(batch)
    ik.train(medal, env, 22)
    # Episodes are cut after steps 6, 12 and 18, and one terminates at step 9.
    assert "".join(map(str, turns)) == "0000" "1111" "0" "1111" "0000" "1111" "0"  # fmt: skip


def test_qwale_is_led_to_the_goal_by_states_alone():
    states = ik.Demos([replace(e, actions=None, rewards=None) for e in shown(False)])
    env = reset_free(False, start=(-1, -1), stride=0.03)
    sac = quick(env)
    lives = [ik.QWALE(env, states, ik.QWALEConfig(sac, task_reward=False, bonus_weight=1))]
    lives.append(au.FineTune(env, states, au.LifeConfig(sac)))
    for life in lives:
        ik.train(life, env, 2000)
    assert [(life.finished, life.succeeded) for life in lives] == [(True, True), (False, False)]


def test_qwale_prefers_the_prior_states_of_high_value():
    env, demos = reset_free(start=(-1, 1)), shown()
    ends, lost = steps_at([START + 0.1, GOAL - 0.1]), steps_at([(-1, 1)])
    qwale = ik.QWALE(env, demos)
    assert np.corrcoef(qwale.prior_values[:10], 0.95 ** -np.arange(10))[0, 1] > 0.95
    # At equal density, the log-odds differ by the difference of the scaled values.
    qwale.prior, qwale.masses = ends, np.exp([0.0, 1.0]).cumsum()
    qwale.bonus.config = replace(qwale.bonus.config, mixup=False)
    qwale.lived.add(ends)
    for _ in range(200):
        baseline = qwale.fit_bonus(lost, np.arange(256) % 2)["baseline"]
    log_odds = np.log(np.expm1(qwale.bonus(ends)))
    np.testing.assert_allclose(log_odds, np.array([0, 1]) - baseline, atol=0.15)


@pytest.mark.parametrize("discrete", [True, False])
def test_a_life_starts_from_a_trained_sac_and_stops_at_the_goal(discrete):
    source = episodic(discrete, 4)
    prior = au.Naive(source, shown(discrete), au.AutonomousConfig(quick(source)))
    ik.train(prior, source, 2000)
    before = fingerprint(prior.state_dict())
    gail_sa = (au.LifeGAIL, au.LifeGAILConfig(state_only=False, prior_steps=500))
    medal = (ik.MEDAL, ik.MEDALConfig(single_life=True, prior_steps=500))
    for kind, settings in [
        *((k, k.settings(prior_steps=500)) for k in SINGLE_LIFE),
        gail_sa,
        medal,
    ]:
        env = reset_free(discrete, start=(-0.8, -0.4))
        life = kind(env, config=settings, learner=prior.agent)
        ik.train(life, env, 5000)
        lived = life.agent.replay.latest(life.steps)
        assert life.succeeded and life.steps < 100 and len(life.agent.replay) == 500 + life.steps
        assert np.flatnonzero(lived.rewards).tolist() == [life.steps - 1]
    assert fingerprint(prior.state_dict()) == before


def test_a_life_cuts_bootstrapping_and_lets_a_real_end_absorb():
    env = ik.make_env(lambda: au.ResetFree(Counter(), None), 1)
    demos = ik.Demos([ik.Episode(np.arange(6, dtype=np.float32).reshape(3, 2))], env)
    life = au.LifeGAIL(env, demos, au.LifeGAILConfig(replace(TINY, gamma=0.9), cut_every=5))
    ik.train(life, env, 16)
    steps = life.agent.replay.latest(16)
    assert np.flatnonzero(steps.terminated).tolist() == [4, 9, 14]
    steps.truncated[9] = False
    ratios = (life.view(steps).rewards - 1) / (life.weight * life.bonus(steps))
    np.testing.assert_allclose(ratios, np.where(np.arange(16) == 9, 10, 1), rtol=1e-3)


@pytest.mark.parametrize("kind", [*RESET_FREE, *SINGLE_LIFE])
def test_a_broken_run_ends_as_an_unbroken_one(kind, tmp_path, monkeypatch):
    monkeypatch.setattr("irlkit.autonomous.life.VALUE_UPDATES", 2)
    name = "irlkit/Tabletop-v0"
    options = {"resets": False, "reset_every": 70, "max_episode_steps": 30}
    demos = ik.collect_demos(au.TabletopDemonstrator(), ik.make_env(name, 1), 1)

    def run(folder, crash_after=-1):
        env = Crashing(ik.make_env(name, 2, **options), crash_after, power_cut)
        more = {"curriculum_every": 50} if kind is au.VaPRL else {}
        learner = kind(env, demos, config(kind, sac=TINY, **more))
        monitor = au.Monitor(learner, ik.make_env(name, 1, max_episode_steps=3), 64, 1)
        ik.train(monitor, env, 200, run_dir=tmp_path / folder, checkpoint_seconds=0)
        return outcome(tmp_path / folder), fingerprint(monitor.state_dict())

    with pytest.raises(SystemExit):
        run("broken", 60)
    assert run("broken") == run("whole")


SPACES = [("dict", "box"), ("discrete", "multi-discrete"), ("stacked-rgb", "discrete")]


@pytest.mark.parametrize(("observations", "actions"), SPACES)
@pytest.mark.parametrize("kind", [au.VaPRL, au.R3L, ik.QWALE, au.LifeGAIL])
def test_other_spaces_train_and_save(kind, observations, actions, tmp_path, monkeypatch):
    monkeypatch.setattr("irlkit.autonomous.life.VALUE_UPDATES", 2)
    env = ik.make_env(lambda: Match(OBSERVATIONS[observations], ACTIONS[actions]), 2)
    demos = ik.collect_demos(ik.SAC(env, TINY).policy.sampling(), env, 2)
    more = {au.VaPRL: {"curriculum_every": 16}, au.LifeGAIL: {"state_only": False}}.get(kind, {})
    bonus = au.BonusConfig(every=2, batch_size=8)
    learner = kind(env, demos, config(kind, sac=TINY, bonus=bonus, **more))
    ik.train(learner, env, 64, run_dir=tmp_path)
    assert learner.agent.updates and learner.bonus.optimizer.count
    obs = demos[0].observations
    np.testing.assert_array_equal(ik.load(tmp_path / "policy")(obs), learner.policy(obs))


def test_the_monitor_measures_both_ways_and_shows_an_imitator_no_reward():
    env = ik.make_env(Counter, 1)
    gail = ik.GAIL(env, ik.collect_demos(lambda obs: np.zeros(1, int), env, 2))
    seen, learn = [], gail.learn
    gail.learn = lambda batch: seen.append(batch.rewards) or learn(batch)
    monitor = au.Monitor(gail, ik.make_env(Counter, 1), every=100, episodes=4)
    logged = ik.train(monitor, env, 250)[-1]
    assert set(seen) == {None} and [row["steps"] // 100 for row in monitor.curve] == [1, 2, 2]
    # Episodes time out after 5 steps and terminate after 3 in turn, and each step pays 1.
    assert [logged[k] for k in ("deployed_success", "deployed_return", "continuing")] == [0.5, 4, 1]


def test_exact_scores_of_taxi():
    taxi = ik.tabular.from_gymnasium("Taxi-v4")
    south = au.exact_score(taxi, np.zeros(500, int))
    assert (south.policy, south.optimum) == pytest.approx((-200, 7.93))
    assert au.exact_score(taxi, np.full((500, 6), 1 / 6)).normalised == pytest.approx(0, abs=1e-9)


def test_misuse_is_explained():
    env, demos = reset_free(num_envs=2), shown()
    for kind in (ik.MEDAL, ik.QWALE):
        with pytest.raises(ValueError, match="needs demos"):
            kind(env)
    with pytest.raises(TypeError, match=r"trained irlkit\.SAC"):
        ik.QWALE(env, learner=ik.PPO(env))
    with pytest.raises(TypeError, match="Expected a MEDALConfig"):
        ik.MEDAL(env, demos, ik.QWALEConfig())
    with pytest.raises(ValueError, match="turn must be above 0"):
        ik.MEDALConfig(turn=0)
    with pytest.raises(ValueError, match="one environment, not 2"):
        ik.train(au.FineTune(env), env, 10)
    life = au.FineTune(short := ik.make_env(Counter, 1))
    with pytest.warns(UserWarning, match="time limit ended the life after 5 steps"):
        ik.train(life, short, 100)
    assert life.finished and not life.succeeded


def test_the_reward_scale_follows_the_demonstrations():
    sparse, env = shown(), episodic()
    dense = ik.Demos([replace(e, rewards=21 * e.rewards - 1) for e in sparse])
    scales = [au.Naive(env, demos).agent.config.reward_scale for demos in (sparse, dense, None)]
    assert scales == pytest.approx([10, 1 / 20, 10])
