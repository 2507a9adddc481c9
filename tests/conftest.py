import numpy as np
import pytest
import torch
from hypothesis import settings

import irlkit as ik

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
# The tests run in several processes at once.
torch.set_num_threads(1)


def balance(obs):
    """A scripted CartPole expert."""
    return (obs @ np.array([0.1, 0.5, 10.0, 2.0]) > 0).astype(int)


@pytest.fixture(scope="session")
def cartpole_demos():
    return ik.collect_demos(balance, ik.make_env("CartPole-v1", num_envs=10), episodes=10)


@pytest.fixture(scope="session")
def catcher_demos():
    return ik.collect_demos(ik.load_expert("catcher"), ik.make_env("catcher", num_envs=1), 1)
