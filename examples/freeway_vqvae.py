"""Learn Freeway from pixels: expert → demonstrations → VQ-VAE → AIRL → a policy and a reward."""

from pathlib import Path

import numpy as np
import tyro

import irlkit as ik


def main(run_dir: Path = Path("runs/freeway"), seed: int = 0):
    env, expert = ik.make_env("freeway", seed=seed), ik.load_expert("freeway")
    demos = ik.collect_demos(expert, ik.make_env("freeway", num_envs=20, seed=seed + 1000), 20)
    encoder = ik.fit_encoder(ik.VQVAE(env), demos, seed=seed)

    # The learned reward alone trains the policy until the last fifth, which adds cloning.
    airl = ik.AIRL(env, demos, encoder=encoder, seed=seed)
    ik.train(airl, env, steps=300_000, run_dir=run_dir)
    clone = ik.BC(env, demos, seed=seed)
    ik.train(clone, env, steps=2000)

    players = {
        "AIRL": airl.policy,
        "expert": expert,
        "cloning": clone.policy,
        "holding UP": lambda obs: np.ones(len(obs), int),
    }
    scores = {name: ik.evaluate(p, env, 32, seed=seed + 2000) for name, p in players.items()}
    print(f"\n{'player':<12}score (95% interval)")
    for name, score in {**scores, "the thesis": "21 to 22 (as published)"}.items():
        print(f"{name:<12}{score}")

    lines = {name: score.mean for name, score in scores.items() if name != "AIRL"}
    ik.report.plot_curves({"AIRL": run_dir}, run_dir / "curve.png", baselines=lines)
    [episode] = played = ik.collect_demos(airl.policy, ik.make_env("freeway", 1, seed + 3000), 1)
    ik.report.plot_reconstructions(encoder, played, run_dir / "reconstructions.png")
    ik.report.save_gif(episode, airl.reward, run_dir / "play.gif")
    print(f"\nThe policy, the reward and the pictures are in {run_dir}")


if __name__ == "__main__":
    tyro.cli(main)
