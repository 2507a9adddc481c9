"""Learn a reward on Catcher, and reuse it where the paddle is slower."""

from pathlib import Path

import tyro

import irlkit as ik


def main(run_dir: Path = Path("runs/transfer"), paddle_speed: float = 0.5):
    env = ik.make_env("catcher")
    demos = ik.collect_demos(ik.load_expert("catcher"), env, episodes=16)
    airl = ik.AIRL(env, demos, encoder=ik.fit_encoder(ik.VQVAE(env), demos))
    ik.train(airl, env, steps=500_000, run_dir=run_dir / "airl")

    changed = ik.make_env("catcher", paddle_speed=paddle_speed)
    print("The copied policy:    ", ik.evaluate(airl.policy, changed))
    rewards = {"learned": airl.reward, "true": None}
    for name, reward in rewards.items():
        agent = ik.PPO(changed)
        ik.train(agent, changed, steps=300_000, reward=reward, run_dir=run_dir / name)
        print(f"PPO on the {name} reward:", ik.evaluate(agent.policy, changed))
    ik.report.plot_curves({name: run_dir / name for name in rewards}, run_dir / "curves.png")


if __name__ == "__main__":
    tyro.cli(main)
