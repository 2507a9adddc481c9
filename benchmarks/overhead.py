"""The share of pixel training that is neither the emulator nor a matrix kernel, on one thread."""

import json
import time
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import torch
import tyro
from ale_py.vector_env import AtariVectorEnv
from machine import describe_machine

import irlkit as ik
from irlkit.core.hardware import threads
from irlkit.loop.actor import Actor

#: Convolutions and matrix products, forward and backward.
KERNELS = ("convolution", "conv2d", "::mm", "::addmm", "::bmm")
WARM_UP, ROLLOUTS = 6, 4


def shares(learner, env):
    """Profiled rollouts give the kernels' time. Plain ones between them give the other two."""
    actor, seconds = Actor(env, learner, log_actions=True), Counter()

    def timing(name, function):
        def timed(*arguments, **options):
            start = time.perf_counter()
            result = function(*arguments, **options)
            seconds[name] += time.perf_counter() - start
            return result

        return timed

    def advance():
        learner.learn(actor.rollout(learner.horizon))

    emulator = {
        name: timing("emulator", getattr(AtariVectorEnv, name)) for name in ("step", "reset")
    }
    for _ in range(WARM_UP):
        advance()
    for _ in range(ROLLOUTS):
        with patch.multiple(AtariVectorEnv, **emulator):
            timing("total", advance)()
        with torch.profiler.profile() as profile:
            advance()
        kernels = [op for op in profile.key_averages() if any(k in op.key for k in KERNELS)]
        seconds["kernels"] += sum(op.self_cpu_time_total for op in kernels) / 1e6
    found = {name: seconds[name] / seconds["total"] for name in ("emulator", "kernels")}
    found["other"] = 1 - sum(found.values())
    return {name: round(share, 3) for name, share in found.items()}


def measure(game):
    env, demos = ik.make_env(game), ik.collect_demos(ik.load_expert(game), ik.make_env(game, 2), 2)
    # AIRL's stages before the adversarial game are cut short, since they are not what is measured.
    ranking = ik.RankingConfig(pool_steps=2048, clone_updates=10, pretrain_updates=1)
    encoder = ik.fit_encoder(ik.VQVAE(env), demos, 100)
    airl = ik.AIRL(env, demos, ik.AIRLConfig(ranking=ranking), encoder)
    airl.plan(1_000_000)
    return {"PPO": shares(ik.PPO(env), env), "AIRL": shares(airl, env)}


def main(out: Path = Path("benchmarks/results/overhead.json")):
    """PPO and AIRL have their defaults, and AIRL a VQ-VAE."""
    with threads(1):
        print(games := {game: measure(game) for game in ("pong", "freeway")})
    out.write_text(json.dumps({**describe_machine(), "games": games}, indent=1) + "\n")


if __name__ == "__main__":
    tyro.cli(main)
