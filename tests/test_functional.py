import math

import numpy as np
import pytest
import torch
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from irlkit.functional import losses
from irlkit.functional.natural_gradient import conjugate_gradient
from irlkit.functional.returns import decay, discounted_sums, gae, vtrace
from irlkit.nets.actor import make_distribution
from irlkit.nets.inputs import Moments
from irlkit.nets.optimizer import Optimizer, Target, orthogonalise
from irlkit.nets.tanh_mlp import TanhMLP

T = torch.tensor


def test_gae_bootstraps_a_time_out_but_not_a_termination():
    ones, last = np.ones(4), np.array([False, True, False, True])
    terminated = np.array([False, True, False, False])
    advantages = gae(ones, 2 * ones, 4 * ones, terminated, last, gamma=0.5, lam=0.5)
    assert advantages.tolist() == [0.75, -1.0, 1.25, 1.0]


@given(st.lists(st.tuples(st.floats(-5, 5), st.booleans()), min_size=1), st.floats(0, 1))
def test_discounted_sums_match_the_recurrence(steps, discount):
    x, last = map(np.array, zip(*steps, strict=True))
    expected, total = [], 0.0
    for value, ends in reversed(steps):
        total = value + discount * total * (not ends)
        expected.insert(0, total)
    np.testing.assert_allclose(discounted_sums(x, discount, last), expected, atol=1e-4)


def test_schedules():
    factors = [decay(name, 0.25) for name in ("constant", "linear", "cosine")]
    assert factors == pytest.approx([1, 0.25, 0.1464466])


def test_surrogates():
    log_ratio, advantages = T([1.5, 0.5, 1.5, 0.5]).log(), T([1.0, 1.0, -1.0, -1.0])
    clipped = losses.clipped_surrogate(log_ratio, advantages, 0.2)
    assert clipped == pytest.approx(-(1.2 + 0.5 - 1.5 - 0.8) / 4)
    assert losses.kl_surrogate(log_ratio, advantages, 2.0) == pytest.approx(-math.log(0.75))
    assert [losses.adapt_kl_penalty(1.0, kl, 0.01) for kl in (0.02, 0.01, 0.005)] == [2, 1, 0.5]


def test_airl_logit_gives_the_papers_discriminator():
    f = losses.shaped_reward(T([1.0]), T([2.0]), T([4.0]), gamma=0.5)
    assert f == 1
    d, logit = math.e / (math.e + 0.25), f - math.log(0.25)
    assert losses.logistic_loss(logit, logit) == pytest.approx(-math.log(d) - math.log(1 - d))


def test_ranking_loss_covers_the_ordered_pairs():
    expected = (math.log(2) + math.log(1 + math.exp(-1))) / 2
    assert losses.ranking_loss(
        T([1.0, 1.0, 0.0]), T([[0, 1, 1], [0, 0, 0], [0, 0, 0]])
    ) == pytest.approx(expected)


def test_box_actions_have_the_tails_mass_at_the_bounds():
    pi = make_distribution(spaces.Box(0, 4, (1,)))
    actions = pi.prepare(np.float32([[0], [3], [4]]), torch.device("cpu"))
    logs, entropy = pi(torch.full((3, 1), 0.25), actions)
    normal = stats.norm(2.5, 2 * math.exp(-0.5))
    expected = [normal.logcdf(0), normal.logpdf(3), normal.logsf(4)]
    assert logs.tolist() == pytest.approx(expected, abs=1e-5)
    assert entropy.item() == pytest.approx(normal.entropy())
    samples = pi.choose(torch.full((20_000, 1), 0.25), np.random.default_rng(0))
    assert (samples == 4).mean() == pytest.approx(normal.sf(4), abs=0.01)


def test_multi_discrete_actions_are_independent_softmaxes():
    pi = make_distribution(spaces.MultiDiscrete([2, 3], start=[1, 0]))
    outputs = T([[0.25, 0.75, 0.2, 0.3, 0.5]]).log()
    logs, entropy = pi(outputs, pi.prepare(np.array([[2, 0]]), torch.device("cpu")))
    assert logs.exp().item() == pytest.approx(0.15)
    assert entropy.item() == pytest.approx(stats.entropy([1, 3]) + stats.entropy([2, 3, 5]))
    assert pi.choose(outputs, None).tolist() == [[2, 2]]
    samples = pi.choose(outputs.repeat(20_000, 1), np.random.default_rng(0))
    assert np.bincount(samples[:, 1]) / 20_000 == pytest.approx([0.2, 0.3, 0.5], abs=0.015)


def test_moments_merge_exactly():
    moments, x = Moments((2,)), T([[1.0, 5.0], [2.0, 5.0], [6.0, 5.0]])
    moments.update(x[:1])
    moments.update(x[1:])
    assert moments.mean.tolist() == pytest.approx([3, 5])
    assert moments.std.tolist() == pytest.approx([math.sqrt(14 / 3), 0])


def test_optimizer_matches_torchs_adamw_with_clipping():
    torch.manual_seed(0)
    ours, theirs = torch.nn.Conv2d(2, 3, 2), torch.nn.Conv2d(2, 3, 2)
    theirs.load_state_dict(ours.state_dict())
    ours.to(memory_format=torch.channels_last)
    mine = Optimizer(ours.parameters(), 0.01, max_norm=0.5, weight_decay=0.1)
    reference = torch.optim.AdamW(theirs.parameters(), 0.01, weight_decay=0.1)
    for x in torch.randn(5, 4, 2, 3, 3):
        mine.minimise(ours(x).square().sum())
        reference.zero_grad()
        theirs(x).square().sum().backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 0.5)
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize("sizes", [(3,), (3, 5, 4)])
def test_the_fused_network_has_autograds_gradients(sizes):
    torch.manual_seed(0)
    fused, x = TanhMLP(sizes, 2, gain=1.0), torch.randn(6, 3, requires_grad=True)
    outputs = fused(x), torch.nn.Sequential(*fused)(x)
    grads = [torch.autograd.grad(y.square().sum(), [x, *fused.parameters()]) for y in outputs]
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*grads)


@pytest.mark.parametrize("shape", [(8, 32), (32, 8)])
def test_orthogonalising_evens_out_singular_values(shape):
    torch.manual_seed(0)
    matrix = torch.randn(shape) * torch.logspace(0, -1, shape[1])
    values = torch.linalg.svdvals(orthogonalise(matrix).float())
    assert values.min() > 0.6 and values.max() < 1.25


def test_vtrace_weighs_each_error_and_caps_the_trace():
    ones, last = np.ones(3), np.array([False, False, True])
    weights = np.array([2.0, 0.5, 1.0])
    advantages = vtrace(ones, 0 * ones, 0 * ones, last, last, 0.5, 1.0, weights)
    assert advantages.tolist() == [2.375, 0.75, 1.0]


def test_conjugate_gradient_solves_in_as_many_steps_as_there_are_unknowns():
    matrix, b = T([[4.0, 1.0], [1.0, 3.0]]), T([1.0, 2.0])
    x, curvature = conjugate_gradient(matrix.mv, b, steps=2)
    assert (x * 11).tolist() == pytest.approx([1, 7]) and curvature == pytest.approx(15 / 11)
    assert conjugate_gradient(matrix.mv, 0 * b, steps=2)[1] == 0


def test_a_target_lags_in_its_weights_and_shares_its_statistics():
    net = torch.nn.ModuleList([torch.nn.Linear(1, 1), Moments()])
    optimizer = Optimizer(net.parameters(), 0.1)
    target, before = Target(net, optimizer), net[0].bias.item()
    optimizer.flat += 4
    net[1].update(T([5.0, 7.0]))
    target.follow(0.25)
    assert target.net[0].bias.item() == pytest.approx(before + 1) and target.net[1].mean == 6
