"""Time to the same score: irlkit first, and then its peer for up to ten times as long.

Each side has one thread, and is timed in processor time. speed.py lists what to install.
"""

import json
import tempfile
import time
from pathlib import Path
from typing import Literal

import stable_baselines3 as sb3
import torch
import tyro
from cases import peers
from machine import describe_machine
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv

import irlkit as ik
from irlkit.experiments.run import DEMO_SEED, EVAL_SEED

#: The peer is evaluated, with the clock stopped, at these multiples of irlkit's time.
MULTIPLES, HOUR = (2, 4, 6, 8, 10), 3600
AIRL_STEPS, AIRL_TARGET, PPO_STEPS, EPISODES, ROLLOUT = 150_000, 28, 250_000, 16, 8 * 128


def published_ppo(env, seed):
    """The Atari settings of RL Baselines3 Zoo, whose schedules decay over 10 million steps."""

    def decayed(start):
        return lambda _: start * (1 - agent.num_timesteps / 1e7)

    agent = sb3.PPO(
        "CnnPolicy", env, n_steps=128, n_epochs=4, batch_size=256, ent_coef=0.01, vf_coef=0.5,
        seed=seed,
    )  # fmt: skip
    agent.lr_schedule, agent.clip_range = decayed(2.5e-4), decayed(0.1)
    return agent


def score(policy, game, seed):
    return ik.evaluate(policy, ik.make_env(game, EPISODES, EVAL_SEED + seed), EPISODES).mean


def timed(make, game, steps, seed):
    start, env = time.process_time(), ik.make_env(game, seed=seed)
    ik.train(learner := make(env), env, steps)
    seconds = round(time.process_time() - start, 1)
    return {"seconds": seconds, "steps": steps, "score": score(learner.policy, game, seed)}


def chase(agent, advance, evaluate, ours, target):
    seconds, marks = 0.0, []
    for multiple in MULTIPLES:
        while seconds < min(multiple * ours["seconds"], HOUR):
            start = time.process_time()
            advance()
            seconds += time.process_time() - start
        marks.append({"seconds": round(seconds, 1), "steps": agent.num_timesteps})
        marks[-1]["score"] = float(evaluate())
        print(marks[-1], flush=True)
        if marks[-1]["score"] >= target or seconds >= HOUR:
            break
    return {"target": target, "irlkit": ours, "peer": marks}


def race_airl(seed, folder):
    recording = ik.make_env("freeway", 20, DEMO_SEED + seed)
    demos = ik.collect_demos(ik.load_expert("freeway"), recording, 20)

    def make(env):
        encoder = ik.fit_encoder(ik.VQVAE(env), demos, seed=seed)
        return ik.AIRL(env, demos, encoder=encoder, seed=seed)

    print(ours := timed(make, "freeway", AIRL_STEPS, seed), flush=True)
    if ours["score"] < AIRL_TARGET:
        return {"target": AIRL_TARGET, "irlkit": ours, "peer": []}
    # irlkit's frames, since the demonstrations have those.
    env = DummyVecEnv([lambda: ik.make_single_env("freeway")] * 8)
    agent = published_ppo(env, seed)
    trainer = peers.pixel_airl(env, demos, ik.AIRLConfig(updates=4, batch_size=256), agent, folder)
    return chase(
        agent, lambda: trainer.train(ROLLOUT), lambda: score(agent, "freeway", seed), ours,
        AIRL_TARGET,
    )  # fmt: skip


def race_ppo(seed, folder):
    print(ours := timed(lambda env: ik.PPO(env, seed=seed), "pong", PPO_STEPS, seed), flush=True)
    agent = published_ppo(peers.atari("ALE/Pong-v5", 8, 84, 4, seed), seed)
    testing = peers.atari("ALE/Pong-v5", EPISODES, 84, 4, EVAL_SEED + seed)
    return chase(
        agent, lambda: agent.learn(ROLLOUT, reset_num_timesteps=False),
        lambda: evaluate_policy(agent, testing, EPISODES)[0], ours, ours["score"],
    )  # fmt: skip


def main(method: Literal["airl", "ppo"], /, seed: int = 0, out: Path = Path("benchmarks/results")):
    """AIRL races to 28 on Freeway. PPO races to the score that irlkit reaches on Pong."""
    torch.set_num_threads(1)
    machine = describe_machine()
    with tempfile.TemporaryDirectory() as folder:
        result = {"airl": race_airl, "ppo": race_ppo}[method](seed, folder)
    text = json.dumps({**machine, "seed": seed, **result}, indent=1)
    (out / f"race_{method}.json").write_text(text + "\n")


if __name__ == "__main__":
    tyro.cli(main)
