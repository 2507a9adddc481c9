"""What a world's dynamism and shaping do for DQN, with a sparse reward and never a reset."""

from pathlib import Path
from typing import Literal

import tyro

import irlkit as ik
from irlkit import autonomous as au

HUNTING = "irlkit/Hunting-v0"
WORLDS = {
    "static": {"dynamism": 0.0},
    "dynamic": {},
    "environment-shaping": {"bunnies": 100},
    "reward-shaping": {"reward_shaping": 0.05},
}


def main(
    run_dir: Path = Path("runs/hunting-ecology"),
    world: Literal["static", "dynamic", "environment-shaping", "reward-shaping"] = "dynamic",
    scatter: bool = False,
    seed: int = 0,
):
    options = WORLDS[world]
    env = ik.make_env(HUNTING, 1, seed, resets=False, sparse=True, scatter=scatter, **options)
    config = ik.DQNConfig(gamma=0.95, epsilon=0.1, hidden=(64, 64), horizon=64, normalise=False)
    dqn = ik.DQN(env, config, seed)

    monitor = au.Monitor(dqn, ik.make_env(HUNTING, num_envs=200), every=5000, episodes=200)
    ik.train(monitor, env, steps=40_000, run_dir=run_dir)

    # The report tests each agent in the episodic version of the world that it trained in.
    dynamism = options.get("dynamism", 1.0)
    own = au.deployed(dqn.policy, ik.make_env(HUNTING, 200, dynamism=dynamism), 200, seed)
    bits = au.HuntingModel(dynamism=dynamism).dynamism()
    print(f"{world}, {bits:.2f} bits: {own.success:.0%} of hunts succeed")
    return {"curve": monitor.curve, "own_success": own.success, "bits": bits}


if __name__ == "__main__":
    tyro.cli(main)
