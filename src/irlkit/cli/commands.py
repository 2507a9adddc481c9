"""The commands' arguments and help. This module imports nothing heavy."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from tyro.conf import Positional, UseAppendAction, arg

Pairs = Annotated[list[str], UseAppendAction, arg(metavar="KEY=VALUE")]


@dataclass(frozen=True, kw_only=True)
class _Command:
    json: bool = False
    """Print the result as JSON."""


@dataclass(frozen=True, kw_only=True)
class _WithEnv(_Command):
    option: Pairs = field(default_factory=list)
    """An option of the environment, such as sticky=0 or difficulty=2. Repeat it for more."""


@dataclass(frozen=True, kw_only=True)
class Expert(_Command):
    """Train an expert with PPO on an environment's true reward."""

    env: Positional[str]
    """catcher, pong or freeway, which rebuilds the bundled expert, or a Gymnasium id."""
    steps: int | None = None
    """Environment steps: by default the bundled expert's, or else 500,000."""
    run_dir: Path | None = None
    """Receives the policy: by default runs/expert-ENV-SEED."""
    seed: int = 0
    """Seeds the weights and the environment."""


@dataclass(frozen=True, kw_only=True)
class Record(_WithEnv):
    """Record demonstrations from an expert, or from the keyboard."""

    env: Positional[str]
    """A game or a Gymnasium id."""
    out: Path
    """The file to write, which must not exist yet."""
    policy: str | None = None
    """A saved policy, a run folder or a Stable-Baselines3 .zip: by default the bundled expert."""
    human: bool = False
    """Play in a window with the arrow keys and space, or the digits. Escape saves and ends."""
    fps: int = 15
    """Steps a second for --human."""
    episodes: int = 20
    """How many episodes to record."""
    seed: int = 0
    """Seeds the environment."""


@dataclass(frozen=True, kw_only=True)
class FitEncoder(_WithEnv):
    """Fit an encoder to the frames of demonstrations."""

    kind: Positional[str]
    """vqvae, autoencoder, vae, pixelclass, sequence or downsample."""
    demos: Path
    """A file of demonstrations."""
    out: Path
    """The file to write, which must not exist yet."""
    env: str | None = None
    """The environment, unless the demonstrations record it."""
    steps: int | None = None
    """Gradient steps: by default the encoder's own number."""
    picture: Path | None = None
    """Also draw reconstructions into this image."""
    seed: int = 0
    """Seeds the weights and the batches."""


@dataclass(frozen=True, kw_only=True)
class Train(_WithEnv):
    """Train a learner and evaluate it. The same command resumes a broken run."""

    method: Positional[str | None] = None
    """From demonstrations: airl, gail, gcl, gangcl, density, preferences, bc, dagger or sqil. From
    a reward: ppo, trpo, a2c, reinforce, dqn, sac or ddpg."""
    env: str | None = None
    """A game or a Gymnasium id."""
    demos: str | None = None
    """A file of demonstrations. Without one, the game's bundled expert is recorded."""
    episodes: int | None = None
    """Use only this many demonstrations."""
    encoder: str | None = None
    """A built-in encoder's name, a saved encoder, or none: by default vqvae on images."""
    learner: str | None = None
    """The RL method inside, such as sac or trpo: by default ppo, and dqn or sac for sqil."""
    expert: str | None = None
    """For dagger: a saved policy or a run folder to ask: by default the bundled expert."""
    rankings: str | None = None
    """For preferences: a JSON file with lists of numbers of episodes in --demos, best first."""
    reward: str | None = None
    """For an RL method: a saved reward to train on, in place of the environment's."""
    steps: int | None = None
    """The lifetime budget: by default 200,000, or 300,000 on images, or 3,000 updates for bc."""
    retrain_steps: int | None = None
    """Afterwards, train a new PPO on the frozen reward for this many steps."""
    eval_episodes: int | None = None
    """Episodes in the final evaluation: by default 32."""
    seed: int | None = None
    """Seeds everything: by default 0."""
    num_envs: int | None = None
    """Environments that step together: by default 16."""
    config: Path | None = None
    """A TOML file with any of these settings. The command line overrides it."""
    set: Pairs = field(default_factory=list)
    """A field of the method's config, such as preset=thesis or learner.gamma=0.9. Repeatable."""
    run_dir: Path | None = None
    """The run's folder: by default one under runs/ that is named after the settings."""
    tensorboard: bool = False
    """Also log to RUN_DIR/tensorboard."""


@dataclass(frozen=True, kw_only=True)
class Eval(_WithEnv):
    """Play whole episodes, and report the true return."""

    policy: Positional[str]
    """A saved policy, a run folder, a bundled expert's name or a Stable-Baselines3 .zip."""
    env: str | None = None
    """By default the environment that the policy was made for, with its options."""
    episodes: int = 32
    """How many episodes to play."""
    seed: int = 0
    """Seeds the environment."""


@dataclass(frozen=True, kw_only=True)
class Inspect(_WithEnv):
    """Say what a saved file, a run folder or a file of demonstrations holds."""

    path: Positional[Path]
    """The file or folder."""
    env: str | None = None
    """Check demonstrations against this environment."""


@dataclass(frozen=True, kw_only=True)
class Report(_Command):
    """Write one self-contained HTML page about one run or many."""

    runs: Positional[tuple[Path, ...]]
    """Run folders, or folders that hold them."""
    out: Path = Path("report.html")
    """The page to write."""


@dataclass(frozen=True, kw_only=True)
class Sweep(_Command):
    """Run a grid of experiments, skipping those that are finished."""

    config: Positional[Path]
    """A TOML file with an experiment's settings and a [grid] table."""
    out: Path | None = None
    """Holds a folder for each run: by default runs/ and the file's name."""
    only: str = "*"
    """Run only those whose name matches this pattern, such as 'pong/*'."""
    workers: int | None = None
    """Runs at a time: by default as many as there are cores for."""
    threads: int = 1
    """Cores for each run."""
    ray: Annotated[str | None, arg(metavar="ADDRESS")] = None
    """Use this Ray cluster in place of local processes."""
