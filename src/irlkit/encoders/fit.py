"""``fit_encoder``: trains an encoder on the frames of demonstrations."""

from typing import Any, TypeVar

import numpy as np
from torch import Tensor, nn

from irlkit.core.config import count
from irlkit.core.hardware import default_device, seeded
from irlkit.core.protocols import Encoder
from irlkit.core.task import Task
from irlkit.data.demos import Demos, require_demos
from irlkit.data.replay import segments
from irlkit.encoders.base import Reconstructor
from irlkit.encoders.downsample import Downsample
from irlkit.encoders.frozen import check_encoder, encoder_input
from irlkit.encoders.vqvae import VQVAE
from irlkit.loop.progress import progress_bar
from irlkit.nets.optimizer import Optimizer

E = TypeVar("E", bound=Encoder)


def fit_encoder(
    encoder: E,
    demos: Demos,
    steps: int | None = None,
    *,
    batch_size: int = 32,
    learning_rate: float | None = None,
    seed: int = 0,
) -> E:
    """Train ``encoder`` in place on its ``loss(x)``, and return it in evaluation mode.

    A built-in encoder has its own number of ``steps`` and learning rate; any other takes 1,000
    steps of Adam at 1e-3. The rate decays linearly. An encoder with an attribute ``window`` gets
    that many consecutive frames, as ``(batch, window, channels, height, width)``.
    """
    if isinstance(encoder, Downsample):
        return encoder
    module: Any = encoder
    name = type(encoder).__name__
    if not (isinstance(encoder, nn.Module) and callable(getattr(encoder, "loss", None))):
        raise TypeError(f"fit_encoder needs an nn.Module with a method loss(x); {name} is not one.")
    if not (task := Task.behind(encoder) or Task.behind(demos)):
        raise ValueError(
            "fit_encoder needs Demos that know their environment: use load_demos(path, env)."
        )
    demos = require_demos(demos, task)
    check_encoder(encoder, task)
    builtin = isinstance(encoder, Reconstructor)
    steps = count("steps", (module.fit_steps if builtin else 1000) if steps is None else steps)
    batch_size, rng = count("batch_size", batch_size), np.random.default_rng(seed)
    home = next(module.parameters()).device
    module.to(default_device()).train()

    data, window = demos.transitions(), getattr(module, "window", None)

    def frames(count: int) -> Tensor:
        return encoder_input(module, task, data.frames[rng.integers(len(data.frames), size=count)])

    def windows(count: int, size: int) -> Tensor:
        rows = segments(data, rng.integers(len(data), size=2 * count), size - 1, count).rows
        index = np.concatenate([data.index[rows[:, :1], -1], data.next_index[rows, -1]], axis=1)
        return encoder_input(module, task, data.frames[index.ravel()]).unflatten(0, index.shape)

    if builtin:
        module.prepare(frames(255))
    optimizer = Optimizer(
        [p for p in module.parameters() if p.requires_grad],
        learning_rate or (module.fit_rate if builtin else 1e-3),
        muon=module.hidden_matrices() if builtin else (),
    )
    with seeded(seed), progress_bar(name, steps) as show:
        for step in range(steps):
            loss = module.loss(windows(batch_size, window) if window else frames(batch_size))
            if getattr(loss, "shape", None) != ():
                raise ValueError(f"{name}.loss must return a scalar tensor, got {loss!r:.80}.")
            optimizer.minimise(loss, 1 - step / steps)
            show(step + 1, f"loss {loss.item():.3g}")
    module.zero_grad()
    if not builtin:
        module.to(home)
    module.eval()
    if isinstance(encoder, VQVAE):
        encoder.warn_if_collapsed(frames(255))
    return encoder
