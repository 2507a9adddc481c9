"""The deep RL methods, against autograd, closed forms and small tasks."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv
from scipy import integrate
from torch import distributions as D
from toys import ACTIONS, OBSERVATIONS, VECTOR, Counter, Match

import irlkit as ik
from irlkit.data.replay import Replay, n_step_sample
from irlkit.loop.actor import Actor
from irlkit.nets.actor import ActorCritic, Architecture
from irlkit.nets.gaussian import SquashedNormal
from irlkit.nets.relu_mlp import ReluMLP
from irlkit.rl.off_policy import Minibatch
from irlkit.storage.files import fingerprint

SMALL = {"hidden": (32, 32), "batch_size": 32, "warmup_steps": 0}


def match(actions="discrete", observations=VECTOR, num_envs=4):
    return ik.make_env(lambda: Match(observations, ACTIONS[actions]), num_envs)


def play(env, learner, horizon):
    return Actor(env, learner, log_actions=False).rollout(horizon)


def counted():
    """Five steps to a time-out, three to a termination, and two more. Row t pays t + 1."""
    env = SyncVectorEnv([Counter], autoreset_mode="SameStep")
    return replace(play(env, ik.PPO(env), 10), rewards=np.arange(1, 11, dtype=np.float32))


def no_ends(batch):
    ended = batch.terminated | batch.truncated
    return replace(batch, terminated=np.zeros_like(ended), truncated=ended)


def spy(learner):
    """Replace the update by a list of the minibatches that it is given."""
    seen = []
    learner.improve = lambda batch, _: seen.append(batch) or {}
    return seen


@pytest.mark.parametrize("view", [None, lambda batch: batch], ids=["raw", "viewed"])
def test_n_step_sums_stop_at_every_kind_of_end(view):
    sample = n_step_sample(counted(), np.array([0, 3, 4, 5, 7, 8]), 3, 0.5, view)
    assert sample.returns.tolist() == [2.75, 6.5, 5, 11.5, 8, 14]
    assert sample.discounts.tolist() == [0.125, 0.25, 0.5, 0, 0, 0.25]
    assert sample.next_obs.tolist() == [[0, 3], [0, 5], [0, 5], [1, 3], [1, 3], [2, 2]]
    assert sample.obs[:, 1].tolist() == [0, 3, 4, 0, 2, 0]


def test_the_view_decides_what_is_a_termination():
    starts = np.array([0, 5, 7])
    assert n_step_sample(counted(), starts, 3, 0.5, no_ends).discounts.tolist() == [1 / 8] * 2 + [
        0.5
    ]
    assert n_step_sample(counted(), starts, 1, 0.5, no_ends).discounts.tolist() == [0.5] * 3
    cut = n_step_sample(counted(), starts, 3, 0.5, lambda b: replace(b, terminated=b.rewards == 2))
    assert (cut.returns[0], cut.discounts[0]) == (2, 0)


def test_n_step_sums_follow_a_replay_round_its_ring():
    replay = Replay(12)
    replay.add(counted())
    replay.add(counted())
    sample = n_step_sample(replay.data, np.array([11]), 3, 0.5)
    assert (sample.returns.tolist(), sample.next_obs.tolist()) == ([4.5], [[0, 4]])
    assert replay.latest(3).rewards.tolist() == [8, 9, 10]
    np.testing.assert_array_equal(replay.latest(99).obs(), counted().obs())


def test_dqn_stops_a_sum_short_of_a_random_action():
    dqn = ik.DQN(SyncVectorEnv([Counter]))
    dqn.remember(replace(counted(), extras={"random": np.arange(10) == 2}))
    sample = n_step_sample(dqn.replay.data, np.array([0, 2]), 3, 0.5)
    assert sample.returns.tolist() == [2, 6.25] and sample.discounts.tolist() == [0.25, 0.125]


@pytest.mark.parametrize("num_envs", [1, 7])
def test_updates_follow_steps_however_many_environments(num_envs):
    env = match(num_envs=num_envs)
    dqn = ik.DQN(env, ik.DQNConfig(**SMALL, horizon=3, updates_per_step=1 / 16))
    ik.train(dqn, env, 200)
    assert dqn.updates == dqn.steps // 16


def test_raw_steps_are_stored_and_viewed_once_for_each_round():
    env, calls = match(), []
    dqn = ik.DQN(env, ik.DQNConfig(**SMALL, n_step=1, updates_per_step=0.25, reward_scale=2.0))
    seen, batch = spy(dqn), replace(play(env, dqn, 5), rewards=None)

    def view(steps):
        calls.append(len(steps))
        return replace(steps, rewards=np.full(len(steps), len(calls), np.float32))

    dqn.learn(batch, view)
    dqn.update(1, view)
    assert calls == [5 * 32, 32]
    assert [b.returns.unique().item() for b in seen] == [2] * 5 + [4]
    with pytest.raises(ValueError, match="no rewards"):
        dqn.update(1)


def test_mixed_experience_fills_its_share_of_every_minibatch():
    env = match()
    sac = ik.SAC(env, ik.SACConfig(**SMALL, n_step=1))
    seen, batch = spy(sac), play(env, sac, 5)
    sac.remember(batch)
    sac.mix(replace(batch, rewards=np.full(20, 7, np.float32)), 0.25)
    sac.update(3, lambda steps: replace(steps, rewards=0 * steps.rewards))
    assert [b.returns.tolist() for b in seen] == [[0] * 24 + [7] * 8] * 3
    sac.update_on(batch)
    assert seen[-1].returns.tolist() == batch.rewards.tolist() and sac.steps == 0


def test_a_learner_starts_from_a_copy_of_another():
    env = match("box")
    config = ik.SACConfig(**SMALL | {"warmup_steps": 50})
    old, new = ik.SAC(env, config), ik.SAC(env, config, seed=1)
    ik.train(old, env, 100)
    new.start_from(old)
    batch, before = old.replay.latest(9), fingerprint(old.state_dict())
    pair = batch.obs(), batch.actions
    np.testing.assert_array_equal(new.q_values(*pair), old.q_values(*pair))
    assert new.temperature == old.temperature and not new.warming_up and not new.replay
    ik.train(new, env, 40)
    assert (new.q_values(*pair) != old.q_values(*pair)).all()
    assert fingerprint(old.state_dict()) == before
    with pytest.raises(ValueError, match="cannot start from"):
        ik.SAC(env).start_from(old)


@pytest.mark.parametrize(("rows", "width", "error"), [(9, 8, 1e-5), (128, 128, 0.1)])
def test_the_relu_network_has_autograds_gradients(rows, width, error):
    torch.manual_seed(0)
    net, x = ReluMLP((5, width, width, 1), copies=2), torch.randn(rows, 5, requires_grad=True)
    grad = torch.randn(2, rows, 1)
    net(x).backward(grad)
    expected = [p.grad.clone() for p in (x, *net.parameters())]
    net.zero_grad(set_to_none=False)
    with torch.no_grad():
        found = net.input_gradient(net.backward(net.trace(x.detach()), grad))
    for ours, theirs in zip([found, *(p.grad for p in net.parameters())], expected, strict=True):
        assert (ours - theirs).norm() < error * theirs.norm()


def one_update(kind, actions, observations=VECTOR, **options):
    """A learner after one update of size 0, a copy that autograd may use, and the minibatch."""
    env = match(actions, observations)
    learner = getattr(ik, kind)(env, getattr(ik, f"{kind}Config")(**SMALL, gamma=0.9, **options))
    data = play(env, learner, 8)
    learner.remember(data)
    torch.manual_seed(0)
    learner.target.flat += 0.05 * torch.randn_like(learner.target.flat)
    batch = Minibatch(
        learner.torso.prepare(data.obs()), learner.distribution.prepare(data.actions, None),
        torch.tensor(data.rewards), learner.torso.prepare(data.next_obs()), torch.rand(32),
    )  # fmt: skip
    twin = deepcopy(learner)
    with torch.no_grad():
        learner.improve(batch, 0.0)
    return learner, twin, batch


def assert_gradient(loss, twins, own):
    expected = torch.autograd.grad(loss, list(twins.parameters()), retain_graph=True)
    for p, grad in zip(own.parameters(), expected, strict=True):
        torch.testing.assert_close(p.grad, grad, atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize(("double", "huber"), [(True, None), (False, 0.5)])
def test_dqn_descends_its_loss_through_a_torso(double, huber, monkeypatch):
    monkeypatch.setenv("IRLKIT_BFLOAT16", "0")
    dqn, t, b = one_update("DQN", "discrete", OBSERVATIONS["dict"], double=double, huber=huber)
    lagging = t.target_critic(t.target_torso(b.next_x))[0]
    best = (t.critic(t.torso(b.next_x))[0] if double else lagging).argmax(1)
    target = b.returns + b.discounts * lagging[torch.arange(32), best]
    q = t.critic(t.torso(b.x))[0].gather(1, b.actions)[:, 0]
    assert_gradient(torch.nn.functional.huber_loss(q, target, delta=huber or 1e9), t.net, dqn.net)


def test_sac_descends_its_losses():
    sac, t, b = one_update("SAC", "box")

    def soft_value(x, critic):
        mean, log_std = t.actor(x)[0].chunk(2, 1)
        u = mean + log_std.exp() * torch.tensor(t.rng.standard_normal((32, 2), np.float32))
        logs = D.Normal(mean, log_std.exp()).log_prob(u) - (1 - u.tanh() ** 2).log()
        return critic(torch.cat([x, u.tanh()], 1)).amin(0)[:, 0] - t.temperature * logs.sum(1)

    target = b.returns + b.discounts * soft_value(b.next_x, t.target_critic).detach()
    errors = t.critic(torch.cat([b.x, b.actions], 1))[..., 0] - target
    assert_gradient(errors.square().mean(1).sum() / 2, t.critic, sac.critic)
    assert_gradient(-soft_value(b.x, t.critic).mean(), t.actor, sac.actor)


def test_discrete_sac_descends_its_losses():
    sac, t, b = one_update("SAC", "discrete")

    def soft_value(x, critic):
        pi = D.Categorical(logits=t.actor(x)[0])
        return (pi.probs * critic(x).amin(0)).sum(1) + t.temperature * pi.entropy()

    target = b.returns + b.discounts * soft_value(b.next_x, t.target_critic).detach()
    errors = t.critic(b.x)[:, torch.arange(32), b.actions[:, 0]] - target
    assert_gradient(errors.square().mean(1).sum() / 2, t.critic, sac.critic)
    assert_gradient(-soft_value(b.x, t.critic).mean(), t.actor, sac.actor)
    # A new policy is nearly uniform, which is more entropy than the target.
    assert sac.temperature < t.temperature


def test_ddpg_descends_its_losses():
    ddpg, t, b = one_update("DDPG", "box", saturation=0.1)

    def q(critic, x, actions):
        return critic(torch.cat([x, actions], 1)).view(-1)

    ahead = q(t.target_critic, b.next_x, t.target_actor.net(b.next_x)[0].tanh())
    errors = q(t.critic, b.x, b.actions) - b.returns - b.discounts * ahead
    assert_gradient(errors.square().mean() / 2, t.critic, ddpg.critic)
    u = t.actor(b.x)[0]
    loss = 0.1 * u.square().sum(1) - q(t.critic, b.x, u.tanh())
    assert_gradient(loss.mean(), t.actor, ddpg.actor)


def test_a_squashed_gaussian_is_the_density_of_its_samples():
    pi = SquashedNormal(spaces.Box(1, 5, (1,)))
    grid, outputs = np.linspace(1, 5, 4001, dtype=np.float32), torch.tensor([[0.3, -0.5]] * 4001)
    density = pi(outputs, pi.prepare(grid, None))[0].exp().numpy()
    assert integrate.trapezoid(density, grid) == pytest.approx(1, abs=1e-3)
    mean = pi.choose(outputs, np.random.default_rng(0)).mean()
    assert integrate.trapezoid(density * grid, grid) == pytest.approx(mean, abs=0.05)


def test_dqn_finds_the_true_values_and_samples_their_softmax():
    env = match(observations=OBSERVATIONS["discrete"])
    config = ik.DQNConfig(
        **SMALL, gamma=0.5, n_step=1, temperature=2.0, updates_per_step=0.5, target_rate=0.1,
        learning_rate=5e-3, epsilon=1.0,
    )  # fmt: skip
    dqn = ik.DQN(env, config)
    ik.train(dqn, env, 800)
    # Only the last action matches the highest observation, and the best play is worth 1 / (1 − γ).
    obs, actions = np.full(3, 2), np.array([5, 6, 7])
    np.testing.assert_allclose(dqn.q_values(obs, actions), [1, 1, 2], atol=0.03)
    chances = np.exp([0.5, 0.5, 1]) / np.exp([0.5, 0.5, 1]).sum()
    np.testing.assert_allclose(dqn.log_prob(obs, actions).exp(), chances, atol=0.01)
    drawn = dqn.policy.sampling(0)(np.full(5000, 2))
    np.testing.assert_allclose(np.bincount(drawn - 5) / 5000, chances, atol=0.03)


@pytest.mark.parametrize("make", [lambda env: ik.SAC(env, ik.SACConfig(**SMALL)), ik.A2C])
def test_acting_in_numpy_follows_the_trained_network(make):
    env = match("box")
    learner = make(env)
    ik.train(learner, env, 100)
    obs = np.float32([[0.3, -1, 50], [1, 1, 1]])
    torch.testing.assert_close(learner.acting.outputs(obs), learner.net.outputs(obs))


@pytest.mark.parametrize("actions", ["multi-discrete", "box"])
def test_trpo_takes_the_natural_gradient(actions):
    env = match(actions)
    trpo = ik.TRPO(env, ik.TRPOConfig(hidden=(3,), cg_steps=100, max_kl=0.02))
    net, x = trpo.net, torch.randn(20, 3, generator=torch.Generator().manual_seed(0))
    parameters = net.policy_parameters()
    net.actor[-1].weight.data *= 100

    def policies():
        outputs = net.actor.layer_by_layer(x)
        if actions == "box":
            return [D.Independent(D.Normal(outputs, net.distribution.log_std.exp()), 1)]
        return [D.Categorical(logits=part) for part in outputs.split([2, 3], 1)]

    def flat(output):
        parts = torch.autograd.grad(output, parameters, create_graph=True)
        return torch.cat([part.flatten() for part in parts])

    with torch.no_grad():
        old, statistics = policies(), net.distribution.statistics(net.head(x))
    slope = flat(sum(map(D.kl_divergence, old, policies())).mean())
    fisher = torch.stack([flat(entry) for entry in slope]).detach() + 0.1 * torch.eye(len(slope))
    gradient = torch.linspace(-1, 1, len(slope))
    direction, step = torch.linalg.solve(fisher, gradient), trpo._natural_step(gradient, x, 20)
    expected = direction * (2 * 0.02 / direction.dot(gradient)).sqrt()
    torch.testing.assert_close(step, expected, atol=1e-4, rtol=1e-2)

    with torch.no_grad():
        trpo._move_to(torch.cat([p.flatten() for p in parameters]) + 5 * step)
        kl = net.distribution.kl(statistics, net.distribution.statistics(net.head(x)))
        torch.testing.assert_close(kl, sum(map(D.kl_divergence, old, policies())).mean())


def test_trpo_keeps_within_its_trust_region_and_survives_a_flat_objective():
    env = ik.make_env("CartPole-v1", 8)
    log = ik.train(ik.TRPO(env, ik.TRPOConfig(max_kl=0.003, damping=1e-3)), env, 5000)
    assert all(0.001 < row["kl"] <= 0.003 for row in log)
    trpo = ik.TRPO(env, ik.TRPOConfig(entropy=0.0))
    # One step's advantage is 0 once it is standardised.
    assert trpo.learn(play(env, trpo, 1).take(np.array([0])))["kl"] == 0


def test_importance_weights_give_a2c_the_value_of_its_own_policy():
    env = match(observations=OBSERVATIONS["discrete"], num_envs=16)
    config = ik.A2CConfig(
        gamma=0.0, hidden=(), scale_rewards=False, max_weight=10.0, learning_rate=0.03
    )
    # The behaviour earns 0.9 at the highest observation, where a uniform policy earns a third.
    batch, chances = play(env, ik.A2C(env), 10), np.array([0.05, 0.05, 0.9])
    picks = np.repeat([0, 1, 2], [8, 8, 144])
    batch = replace(
        batch, frames=np.full_like(batch.frames, 2), actions=picks + 5,
        rewards=np.float32(picks == 2),
    )  # fmt: skip

    def value(extras):
        a2c = ik.A2C(env, config)
        a2c.net.actor.requires_grad_(False)
        for _ in range(120):
            a2c.learn(replace(batch, extras=extras))
        return a2c.net(a2c.net.torso.prepare(np.array([2])))[1].item()

    assert value({"log_probs": np.log(chances[picks])}) == pytest.approx(1 / 3, abs=0.02)
    assert value({}) == pytest.approx(0.9, abs=0.02)


def test_reinforce_without_a_baseline_follows_the_sampled_returns():
    env = SyncVectorEnv([Counter])
    config = ik.REINFORCEConfig(
        baseline=False, gamma=1.0, entropy=0.0, scale_rewards=False, normalise=False, hidden=(4,)
    )
    agent, batch = ik.REINFORCE(env, config), counted()
    twin = ActorCritic(agent.task, Architecture(hidden=(4,), normalise=False))
    twin.load_state_dict(agent.net.state_dict())
    agent.learn(batch)
    returns = torch.tensor([15.0, 14, 12, 9, 5, 21, 15, 8, 19, 10])
    weights = (returns - returns.mean()) / returns.std(correction=0)
    loss = -(twin.log_prob(batch.obs(), batch.actions) * weights).mean()
    assert_gradient(loss, twin.actor, agent.net.actor)


@pytest.mark.parametrize(
    ("kind", "steps", "options"),
    [
        ("DQN", 16_000, {"hidden": (64, 64), "batch_size": 64}),
        ("TRPO", 20_000, {}),
        ("A2C", 30_000, {}),
        ("A2C", 40_000, {"epochs": 2}),
        ("REINFORCE", 50_000, {}),
    ],
)
def test_it_learns_cartpole(kind, steps, options):
    env = ik.make_env("CartPole-v1")
    learner = getattr(ik, kind)(env, getattr(ik, f"{kind}Config")(**options))
    ik.train(learner, env, steps)
    # Random play scores about 22.
    assert ik.evaluate(learner.policy, env, 16).mean > 150


@pytest.mark.parametrize("kind", ["SAC", "DDPG"])
def test_it_learns_pendulum(kind):
    env = ik.make_env("Pendulum-v1")
    config = getattr(ik, f"{kind}Config")(
        hidden=(64, 64), batch_size=64, updates_per_step=0.25, learning_rate=3e-3, n_step=3,
        target_rate=0.03, gamma=0.97,
    )  # fmt: skip
    learner = getattr(ik, kind)(env, config)
    ik.train(learner, env, 9000)
    # Random play scores about −1,200.
    assert ik.evaluate(learner.policy, env, 16).mean > -400


@pytest.mark.parametrize(
    ("kind", "actions", "cause"),
    [
        ("DQN", ACTIONS["box"], "DQN needs discrete actions"),
        ("DQN", spaces.MultiDiscrete([10] * 5), "100,000 combinations"),
        ("DDPG", ACTIONS["discrete"], "DDPG cannot act in Discrete"),
        ("SAC", spaces.Box(-np.inf, np.inf, (1,)), "finite bounds"),
    ],
)
def test_unsuitable_actions_are_refused(kind, actions, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        getattr(ik, kind)(ik.Task(VECTOR, actions))


@pytest.mark.parametrize(
    ("kind", "field", "value"),
    [("DQN", "epsilon", 2), ("SAC", "n_step", 0), ("DDPG", "noise", 0), ("TRPO", "gamma", 1.5)],
)
def test_bad_settings_are_refused(kind, field, value):
    with pytest.raises(ValueError, match=f"{kind}Config.{field} must be"):
        getattr(ik, f"{kind}Config")(**{field: value})
