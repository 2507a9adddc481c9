"""DQN and PPO on Hunting and on Taxi, scored exactly against the optimal policy."""

from pathlib import Path
from typing import Literal

import tyro

import irlkit as ik
from irlkit import autonomous as au

# Taxi punishes pick-ups and drop-offs long before it rewards one, so with their defaults both
# learners stop trying them. These settings keep them exploring.
TAXI_DQN = ik.DQNConfig(
    n_step=1, exploration=0.5, hidden=(64,), learning_rate=5e-3, target_rate=0.05
)
TAXI_PPO = ik.PPOConfig(
    entropy=2.5, hidden=(), gamma=0.97, gae_lambda=0.3, learning_rate=3e-2, horizon=128, epochs=4,
    minibatch_size=512,
)  # fmt: skip
RUNS = {
    ("Hunting", "DQN"): (None, 60_000),
    ("Hunting", "PPO"): (None, 150_000),
    ("Taxi", "DQN"): (TAXI_DQN, 100_000),
    ("Taxi", "PPO"): (TAXI_PPO, 600_000),
}


def main(
    run_dir: Path = Path("runs/hunting-optimum"),
    task: Literal["Hunting", "Taxi"] = "Hunting",
    method: Literal["DQN", "PPO"] = "DQN",
    seed: int = 0,
):
    config, steps = RUNS[task, method]
    env = ik.make_env("Taxi-v4" if task == "Taxi" else "irlkit/Hunting-v0", seed=seed)
    learner = getattr(ik, method)(env, config, seed)
    ik.train(learner, env, steps=steps, run_dir=run_dir)

    if task == "Taxi":
        score = au.exact_score(ik.tabular.from_gymnasium("Taxi-v4"), learner.policy)
    else:
        score = au.HuntingModel().score(learner.policy)
    print(score, f"{score.normalised:.3f} of the optimum")
    return {"steps": steps, **score._asdict(), "normalised": score.normalised}


if __name__ == "__main__":
    tyro.cli(main)
