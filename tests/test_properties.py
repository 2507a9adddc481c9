import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import irlkit as ik
from irlkit.functional.returns import gae

NUMBER, SHARE = st.floats(-5, 5), st.floats(0, 1)
STEP = st.tuples(NUMBER, NUMBER, NUMBER, st.sampled_from(["on", "on", "cut", "terminated"]))
GRID = ik.Task(spaces.Discrete(3), spaces.Discrete(2))
#: Every action in every state, with a next state that depends on both.
COVERAGE = ik.Demos(
    [ik.Episode(np.array([s, (s + a) % 3]), np.array([a])) for s in range(3) for a in range(2)],
    GRID,
)
TABLE = arrays(np.float64, (3, 2), elements=st.integers(-9, 9), unique=True)


@given(st.lists(STEP, min_size=1, max_size=30), SHARE, SHARE)
def test_advantages_are_the_weighted_sum_of_td_errors(steps, gamma, lam):
    rewards, values, next_values, ends = map(np.array, zip(*steps, strict=True))
    terminated, last = ends == "terminated", ends != "on"
    last[-1] = True
    errors = rewards + gamma * next_values * ~terminated - values
    expected = [
        sum((gamma * lam) ** k * errors[t + k] for k in range(last[t:].argmax() + 1))
        for t in range(len(steps))
    ]
    found = gae(rewards, values, next_values, terminated, last, gamma, lam)
    assert found == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("distance", [ik.evaluation.epic, ik.evaluation.starc])
@given(
    a=TABLE,
    b=TABLE,
    potential=arrays(np.float64, 3, elements=NUMBER),
    scale=st.floats(0.1, 10),
    shift=NUMBER,
    gamma=st.floats(0.1, 0.95),
)
def test_distances_ignore_shaping_scale_and_shift(distance, a, b, potential, scale, shift, gamma):
    def plain(table):
        return lambda s, action, *_: table[s, action]

    def disguised(s, action, after, terminated=None):
        return scale * a[s, action] + shift + gamma * potential[after] - potential[s]

    def between(x, y):
        return distance(x, y, COVERAGE, gamma=gamma)

    assert between(plain(a), disguised) == pytest.approx(0, abs=2e-3)
    assert between(plain(b), disguised) == pytest.approx(between(plain(a), plain(b)), abs=2e-3)
