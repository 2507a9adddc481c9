"""Scores of the imitation and reward learners with their defaults, on seeds 0, 1 and 2.

python benchmarks/imitation_scores.py [--only 'GAIL*']

PPO trains a demonstrator for each task, which records 20 episodes. A score is the mean true
return of the last policy over 32 episodes.
"""

import json
import time
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

import numpy as np
import torch
import tyro

import irlkit as ik
from irlkit.irl.noisy import Noise

CARTPOLE, PENDULUM = "CartPole-v1", "Pendulum-v1"
DEMONSTRATOR_STEPS = {CARTPOLE: 100_000, PENDULUM: 300_000}
DEMO_SEED, EVAL_SEED = 10_000, 20_000


@cache
def demonstrator(name):
    env = ik.make_env(name, seed=DEMO_SEED)
    ppo = ik.PPO(env, seed=DEMO_SEED)
    ik.train(ppo, env, DEMONSTRATOR_STEPS[name])
    return ppo.policy


@cache
def demos(name):
    return ik.collect_demos(demonstrator(name), ik.make_env(name, 20, DEMO_SEED), 20)


@cache
def ranked(name):
    """40 episodes with 0% to 100% of random actions, and their order by true return."""
    env, rng = ik.make_env(name, 40, DEMO_SEED), np.random.default_rng(DEMO_SEED)
    noise, shares = Noise(env.single_action_space), np.linspace(0, 1, 40)
    episodes = ik.collect_demos(
        lambda obs: noise(demonstrator(name)(obs), shares, 16, rng), env, 40
    )
    return episodes, [np.argsort(-episodes.returns, kind="stable")]


def upright(clips):
    """A scripted judge for Pendulum: the mean height."""
    return [clip.observations[:, 0].mean() for clip in clips]


def imitator(kind, inner=None, **settings):
    config = getattr(ik, f"{kind.__name__}Config")(**settings)

    def make(name, env, seed):
        parts = {"learner": inner(env, seed=seed)} if inner else {}
        return kind(env, demos(name), config, seed=seed, **parts)

    return make


def dagger(name, env, seed):
    return ik.DAgger(env, expert=demonstrator(name), seed=seed)


def from_judge(name, env, seed):
    return ik.Preferences(env, judge=upright, seed=seed)


def from_rankings(name, env, seed):
    episodes, rankings = ranked(name)
    return ik.Preferences(env, episodes, rankings=rankings, seed=seed)


#: Each method's maker, and its budget on CartPole and on Pendulum. Staying alive is enough for
#: CartPole, so Pendulum is the better test of a reward.
METHODS = {
    "BC": (imitator(ik.BC), 3000, 3000),
    "DAgger": (dagger, 10_000, 10_000),
    "SQIL over DQN": (imitator(ik.SQIL), 150_000, None),
    "SQIL over SAC": (imitator(ik.SQIL), None, 15_000),
    "GAIL": (imitator(ik.GAIL), 300_000, 120_000),
    "GAIL, state-action": (imitator(ik.GAIL, state_only=False), None, 120_000),
    "GAIL, Wasserstein": (imitator(ik.GAIL, critic="wasserstein"), None, 120_000),
    "GAIL over TRPO": (imitator(ik.GAIL, ik.TRPO), 80_000, None),
    "GAIL over SAC": (imitator(ik.GAIL, ik.SAC), None, 15_000),
    "GCL": (imitator(ik.GCL), 300_000, 120_000),
    "GAN-GCL": (imitator(ik.GANGCL), None, 120_000),
    "AIRL, state-action": (imitator(ik.AIRL, state_only=False), None, 120_000),
    "AIRL over DQN": (imitator(ik.AIRL, ik.DQN), 50_000, None),
    "AIRL over SAC": (imitator(ik.AIRL, ik.SAC), None, 15_000),
    "Preferences, judge": (from_judge, None, 120_000),
    "Preferences, ranking": (from_rankings, None, 120_000),
    "Density": (imitator(ik.Density), None, 120_000),
}


def score(policy, name, seed):
    return round(ik.evaluate(policy, ik.make_env(name, 32, EVAL_SEED + seed), 32).mean, 1)


def run(make, name, steps, seed):
    """The score, and the CPU seconds of building and training the learner."""
    env, _ = ik.make_env(name, seed=seed), (demos(name), ranked(name))
    start = time.process_time()
    learner = make(name, env, seed)
    ik.train(learner, env, steps)
    seconds = round(time.process_time() - start, 1)
    return score(learner.policy, name, seed), seconds


def controls(name, seeds):
    space = ik.make_env(name, 32).action_space
    space.seed(0)
    for method, policy, steps in (
        ("demonstrator", demonstrator(name), DEMONSTRATOR_STEPS[name]),
        ("random", lambda obs: space.sample(), 0),
    ):
        returns = [score(policy, name, seed) for seed in seeds]
        yield {"method": method, "env": name, "steps": steps, "returns": returns, "seconds": []}


def rows(only, seeds):
    for column, name in enumerate((CARTPOLE, PENDULUM)):
        yield from controls(name, seeds)
        for method, (make, *budgets) in METHODS.items():
            if (steps := budgets[column]) and fnmatchcase(method, only):
                returns, seconds = zip(*(run(make, name, steps, s) for s in seeds), strict=True)
                row = {"method": method, "env": name, "steps": steps}
                yield row | {"returns": returns, "seconds": seconds}


def main(only: str = "*", out: Path = Path("benchmarks/results/imitation_scores.json")):
    """Rows that match `only` are measured, and replace those in `out`."""
    torch.set_num_threads(1)
    saved = json.loads(out.read_text()) if out.exists() else []
    table = {(row["method"], row["env"]): row for row in saved}
    for row in rows(only, seeds=(0, 1, 2)):
        print(row, flush=True)
        table[row["method"], row["env"]] = row
        out.write_text("[\n" + ",\n".join(map(json.dumps, table.values())) + "\n]\n")


if __name__ == "__main__":
    tyro.cli(main)
