"""The thesis's question: which input serves AIRL's discriminator best?"""

from pathlib import Path

import tyro

import irlkit as ik

ENCODERS = {"raw": None, "autoencoder": ik.Autoencoder, "vae": ik.VAE, "vqvae": ik.VQVAE}


def main(run_dir: Path = Path("runs/encoders"), game: str = "catcher", steps: int = 300_000):
    env = ik.make_env(game)
    demos = ik.collect_demos(ik.load_expert(game), env, episodes=16)
    for name, kind in ENCODERS.items():
        encoder = kind and ik.fit_encoder(kind(env), demos)
        # Without the last stage's cloning, a score shows what the reward alone has taught.
        airl = ik.AIRL(env, demos, ik.AIRLConfig(cloning_share=0), encoder)
        ik.train(airl, env, steps, run_dir=run_dir / name)
        print(f"{name:<12}", ik.evaluate(airl.policy, env, seed=1))
        if encoder:
            ik.report.plot_reconstructions(encoder, demos, run_dir / f"{name}.png")
    ik.report.plot_curves({name: run_dir / name for name in ENCODERS}, run_dir / "curves.png")


if __name__ == "__main__":
    tyro.cli(main)
