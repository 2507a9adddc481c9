"""Learn Catcher, and look at what the reward responds to."""

from pathlib import Path

import tyro

import irlkit as ik


def main(run_dir: Path = Path("runs/catcher"), seed: int = 0):
    env = ik.make_env("catcher", seed=seed)
    demos = ik.collect_demos(ik.load_expert("catcher"), env, episodes=8)
    encoder = ik.fit_encoder(ik.VQVAE(env), demos, seed=seed)

    airl = ik.AIRL(env, demos, encoder=encoder, seed=seed)
    ik.train(airl, env, steps=500_000, run_dir=run_dir)
    print("AIRL's policy:", ik.evaluate(airl.policy, env))

    played = ik.collect_demos(airl.policy.sampling(seed), env, episodes=1)
    ik.report.plot_reward_over_time(airl.reward, played[0], run_dir / "reward.png")
    ik.report.write_report(run_dir, run_dir / "report.html")


if __name__ == "__main__":
    tyro.cli(main)
