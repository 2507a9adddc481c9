"""What an encoder keeps of a frame, and what it loses."""

from typing import Any

import numpy as np
import torch
from matplotlib import colormaps
from matplotlib.figure import Figure

from irlkit.core import config
from irlkit.core.protocols import Encoder
from irlkit.core.types import Array
from irlkit.data.demos import Demos
from irlkit.data.episode import Episode
from irlkit.encoders.frozen import FrozenEncoder, encoder_input
from irlkit.evaluation.scoring import steps_of
from irlkit.report.style import as_rgb, new_figure, newest_frames, show, spread
from irlkit.storage.atomic import PathLike, save_figure


def plot_reconstructions(
    encoder: Encoder, demos: Demos | Episode, path: PathLike | None = None, *, count: int = 6
) -> Figure:
    """Show ``count`` frames, their reconstructions and the differences.

    Codes shaped ``(channels, height, width)`` are shown too: one-hot maps with a colour for each
    code, and others by their length at each place.
    """
    name = type(encoder).__name__
    if not callable(getattr(encoder, "decode", None)):
        raise TypeError(
            f"Reconstructions need an encoder with a method decode(z); {name} has none."
        )
    batch, task = steps_of(demos, encoder)
    if not task.pixels:
        raise ValueError(f"Reconstructions need images, not observations of shape {batch.shape}.")
    frames = newest_frames(task, batch.obs(spread(len(batch), config.count("count", count))))
    frozen: Any = FrozenEncoder(encoder, task).encoder
    with torch.no_grad():
        x = encoder_input(frozen, task, frames)
        z = frozen.encode(x.clone())
        codes = z.float().numpy(force=True).copy()
        redrawn = frozen.decode(z)
    if (shape := getattr(redrawn, "shape", None)) != x.shape:
        raise ValueError(f"{name}.decode must return frames {tuple(x.shape)}, got shape {shape}.")
    before, after = x.numpy(force=True), redrawn.float().clamp(0, 1).numpy(force=True)
    errors = np.abs(after - before).max(axis=1)
    rows: dict[str, tuple[Array, dict[str, Any]]] = {
        "original": (as_rgb(before), {}),
        "reconstruction": (as_rgb(after), {}),
        # The floor keeps a nearly perfect encoder from looking bad.
        "difference": (errors, {"cmap": "magma", "vmin": 0, "vmax": max(errors.max(), 0.25)}),
    }
    if codes.ndim == 4 and min(codes.shape[2:]) > 1:
        rows["code"] = _code_maps(codes)

    aspect = float(np.clip(before.shape[2] / before.shape[3], 0.7, 1.5))
    figure = new_figure(1.4 * len(frames) + 1, 1.4 * aspect * len(rows))
    grid = figure.subplots(len(rows), len(frames), squeeze=False)
    for axes, (label, (images, options)) in zip(grid, rows.items(), strict=True):
        drawn = [show(ax, image, **options) for ax, image in zip(axes, images, strict=True)]
        axes[0].set_ylabel(label)
        if label == "difference":
            figure.colorbar(drawn[-1], cax=axes[-1].inset_axes((1.06, 0, 0.07, 1)))
    return save_figure(figure, path)


def _code_maps(codes: Array) -> tuple[Array, dict[str, Any]]:
    if not (np.isin(codes, (0, 1)).all() and (codes.sum(axis=1) == 1).all()):
        lengths = np.linalg.norm(codes, axis=1)
        return lengths, {"cmap": "viridis", "vmin": lengths.min(), "vmax": lengths.max()}
    kinds = codes.shape[1]
    table = colormaps["tab10"] if kinds <= 10 else colormaps["turbo"].resampled(kinds)
    colours = table(np.arange(kinds))
    # The commonest code is the background's.
    colours[codes.sum(axis=(0, 2, 3)).argmax(), :3] = 0.94
    return colours[codes.argmax(axis=1)], {}
