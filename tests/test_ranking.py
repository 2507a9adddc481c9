import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from gymnasium import spaces

import irlkit as ik
from irlkit.data.replay import Replay
from irlkit.irl.ranking import Ranking, ranking_defaults

AGREEMENT = ik.RankingConfig(
    pool_steps=64, noise=(1.0,), noise_weight=0.0, agreement_weight=1.0, l1=0.0, l2=0.0, length=4,
    agreement_pull=0.0, segments=16, clone_updates=20, pretrain_updates=3,
)  # fmt: skip


class Table(torch.nn.Module):
    """A head with one weight for each state."""

    device = torch.device("cpu")

    def __init__(self):
        super().__init__()
        self.weights = torch.nn.Parameter(torch.zeros(5))

    def forward(self, stacks):
        return self.weights[stacks[:, 0]]


def stay(state, agreement):
    """A run of 16 steps in one state."""
    index, never, last = np.zeros((16, 1), int), np.zeros(16, bool), np.arange(16) == 15
    rewards, extras = np.full(16, agreement, np.float32), {"level": np.zeros(16)}
    return ik.Transitions(
        np.array([state]), index, index, (), None, rewards, never, never, last, extras
    )


def gradient(pool, agent, **settings):
    """What ``settings`` add to the gradient of the loss, at g = 0."""

    def of(config):
        ranking, head, recent = Ranking(config, False, True), Table(), Replay(64)
        ranking.add_to_pool(pool)
        recent.add(agent)
        ranking.loss(head, stay(0, np.nan), recent, np.random.default_rng(0))[0].backward()
        return head.weights.grad

    plain = replace(AGREEMENT, agreement_weight=0.0)
    return (of(replace(plain, **settings)) - of(plain)).tolist()


@pytest.mark.parametrize(("agent", "slope"), [(0.2, 1), (0.5, 0), (0.9, -1)])
def test_segments_are_ranked_where_their_agreement_clearly_differs(agent, slope):
    # At g = 0 the slope of the logistic loss is 1/2, and a score is √4 g.
    found = gradient(stay(1, 0.6), stay(2, agent), agreement_weight=1.0)
    assert found == pytest.approx([0, -slope, slope, 0, 0], abs=1e-5)


def test_the_pull_takes_the_expert_to_agree_whatever_its_rewards():
    # A third of the segments agree, so the targets are 2 (1 − 1/3) and 2 (0 − 1/3).
    found = gradient(stay(1, 0.0), stay(1, 0.0), agreement_pull=1.0)
    assert found == pytest.approx([-8 / 9, 8 / 9, 0, 0, 0], abs=1e-5)


@pytest.mark.parametrize(("actions", "weight"), [(3, 2.0), (4, 0.0)])
def test_agreement_is_the_default_only_among_few_actions(actions, weight):
    task = ik.Task(spaces.Box(0, 255, (2, 80, 80), np.uint8), spaces.Discrete(actions))
    assert ranking_defaults(task)["agreement_weight"] == weight


def test_agreement_is_the_odds_against_the_clones_choice(cartpole_demos):
    airl = ik.AIRL(ik.make_env("CartPole-v1"), cartpole_demos, ik.AIRLConfig(ranking=AGREEMENT))
    airl.warmup.clone.net.outputs = lambda obs: torch.tensor([[0.2, 0.8]] * len(obs)).log()
    steps = cartpole_demos.transitions()
    assert airl.warmup.judged(steps).rewards == pytest.approx(np.where(steps.actions, 1, 0.25))


def test_no_updates_mean_no_clone(cartpole_demos):
    env = ik.make_env("CartPole-v1", 2)
    config = ik.AIRLConfig(ranking=replace(AGREEMENT, clone_updates=0))
    airl = ik.AIRL(env, cartpole_demos, config)
    assert ik.train(airl, env, 300)[-1]["steps"] >= 300
    assert airl.warmup.clone is None and airl.ranking.pool[0].data.rewards is None


def test_an_old_run_is_refused_where_a_new_setting_would_change_it(cartpole_demos, tmp_path):
    env = ik.make_env("CartPole-v1", 2)

    def train(weight, steps):
        config = ik.AIRLConfig(ranking=replace(AGREEMENT, agreement_weight=weight))
        return ik.train(ik.AIRL(env, cartpole_demos, config), env, steps, run_dir=tmp_path)

    train(0.0, 200)
    config = ik.read_config(tmp_path)
    del config["config"]["ranking"]["agreement_weight"]
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(ValueError, match=r"agreement_weight is 0\.0, not 1\.0"):
        train(1.0, 300)
    assert train(0.0, 300)[-1]["steps"] >= 300
