"""What the figures share: colours, axes, plain text and saving."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from irlkit.core.task import Task
from irlkit.core.types import Array
from irlkit.encoders.frozen import encoder_input

#: Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
LINE, LOSS, GAIN = COLOURS[:3]
INK, FAINT = "#444444", "#e4e4e4"
DPI = 130


def new_figure(width: float, height: float) -> Figure:
    """A figure, sized in inches, that no backend or global state knows of."""
    return Figure((width, height), dpi=DPI, layout="constrained")


def dress(ax: Axes, x: str, y: str) -> None:
    """Label a chart's axes, and leave it a light grid in place of a box."""
    ax.set_xlabel(x, parse_math=False)
    ax.set_ylabel(y, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color=FAINT, linewidth=0.8)
    ax.set_axisbelow(True)


def legend(owner: Axes | Figure, handles: Sequence[Artist], **options: Any) -> None:
    """A legend that shows labels as written: matplotlib would parse ``$`` and hide ``_name``."""
    box = owner.legend(handles, ["-"] * len(handles), frameon=False, fontsize="small", **options)
    for text, handle in zip(box.get_texts(), handles, strict=True):
        text.set(text=handle.get_label(), parse_math=False)


def show(ax: Axes, picture: Array, **options: Any) -> Any:
    """Draw an image with sharp pixels and no ticks."""
    ax.set(xticks=[], yticks=[])
    return ax.imshow(picture, interpolation="nearest", **options)


def newest_frames(task: Task, obs: Array) -> Array:
    """The last frame of each observation's stack."""
    return task.layout.split(obs)[:, -1]


def pictures(task: Task, obs: Array) -> Array:
    """The newest frame of each observation, as uint8 ``(batch, height, width, 3)``."""
    return as_rgb(encoder_input(None, task, newest_frames(task, obs)).numpy())


def as_rgb(planes: Array) -> Array:
    """``(batch, channels, height, width)`` in [0, 1], as uint8 ``(batch, height, width, 3)``."""
    colours = planes[:, :3] if planes.shape[1] >= 3 else planes[:, -1:].repeat(3, axis=1)
    levels: Array = (colours.clip(0, 1) * 255).round().astype(np.uint8)
    return levels.transpose(0, 2, 3, 1)


def spread(total: int, wanted: int) -> Array:
    """The middles of up to ``wanted`` equal parts of ``range(total)``."""
    parts = min(total, wanted)
    return ((np.arange(parts) + 0.5) * total / parts).astype(int)
