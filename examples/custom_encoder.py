"""Give AIRL an encoder of your own, and load the saved reward with it."""

from pathlib import Path

import torch
import tyro
from torch import nn

import irlkit as ik


class TinyAutoencoder(nn.Module):
    """``encode`` is all that AIRL needs. ``loss`` allows fitting, and ``decode`` pictures."""

    def __init__(self):
        super().__init__()
        self.down = nn.Sequential(nn.Conv2d(1, 4, 4, stride=4), nn.Tanh())
        self.up = nn.Sequential(nn.Conv2d(4, 16, 1), nn.PixelShuffle(4))

    def encode(self, x):
        return self.down(x)

    def decode(self, z):
        return self.up(z)

    def loss(self, x):
        return nn.functional.mse_loss(self.decode(self.encode(x)), x)


def main(run_dir: Path = Path("runs/custom-encoder"), steps: int = 300_000):
    env = ik.make_env("catcher")
    demos = ik.collect_demos(ik.load_expert("catcher"), env, episodes=4)
    torch.manual_seed(0)
    encoder = TinyAutoencoder()
    print("One frame's code has the shape", ik.check_encoder(encoder, env))
    ik.fit_encoder(encoder, demos, learning_rate=1e-2)

    airl = ik.AIRL(env, demos, encoder=encoder)
    ik.train(airl, env, steps, run_dir=run_dir)
    print("AIRL scores", ik.evaluate(airl.policy, env))

    # A file holds weights and never code, so loading needs an instance of the class.
    reward = ik.load(run_dir / "reward", encoder=TinyAutoencoder())
    print("The first rewards of a demonstration:", reward(demos[0].observations[:5]))
    ik.report.plot_reconstructions(encoder, demos, run_dir / "reconstructions.png")


if __name__ == "__main__":
    tyro.cli(main)
