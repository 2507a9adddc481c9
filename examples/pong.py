"""Learn Pong from 20 demonstrations, then train a new agent on the frozen reward alone."""

from pathlib import Path

import tyro

import irlkit as ik


def main(run_dir: Path = Path("runs/pong"), seed: int = 0):
    env = ik.make_env("pong", seed=seed)
    demos = ik.collect_demos(ik.load_expert("pong"), env, episodes=20)
    encoder = ik.fit_encoder(ik.VQVAE(env), demos, seed=seed)

    airl = ik.AIRL(env, demos, encoder=encoder, seed=seed)
    ik.train(airl, env, steps=1_000_000, run_dir=run_dir / "airl")
    print("AIRL's policy:", ik.evaluate(airl.policy, env))

    reward = ik.load(run_dir / "airl" / "reward")
    new = ik.evaluation.retrain(
        reward, env, 1_000_000, seed=seed + 1, run_dir=run_dir / "retrained"
    )
    print("A new agent:  ", new.evaluation)

    runs = {"AIRL": run_dir / "airl", "a new agent": run_dir / "retrained"}
    ik.report.plot_curves(runs, run_dir / "curves.png", baselines={"expert": demos.returns.mean()})
    ik.report.plot_saliency(reward, demos, run_dir / "saliency.png")


if __name__ == "__main__":
    tyro.cli(main)
