"""Saliency: how far a reward moves when a part of its input is hidden."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from numpy.lib.recfunctions import unstructured_to_structured

from irlkit.core.config import count
from irlkit.core.protocols import Reward
from irlkit.core.task import Layout
from irlkit.core.transitions import Transitions
from irlkit.core.types import Array
from irlkit.data.demos import Demos
from irlkit.data.episode import Episode
from irlkit.evaluation.scoring import flat, step_rewards, steps_of
from irlkit.nets.inputs import median_frame

#: The default patch is this many times narrower than the frame.
PATCHES_ACROSS = 10


def saliency(
    reward: Reward,
    demos: Demos | Episode | Transitions,
    steps: Sequence[int] | Array,
    *,
    patch: int | None = None,
) -> Array:
    """|r(hidden) − r| at the chosen ``steps``, which count through the episodes end to end.

    A part is hidden by giving it its median over ``demos``, before and after the step and in every
    frame of a stack. That needs no gradient, so it works through discrete codes. What never
    changes, such as the background, has no saliency.

    Returns:
        For images, ``(steps, height, width)``: squares of ``patch`` pixels, which overlap by half,
        are hidden in turn, and a pixel gets the mean of those that cover it. Otherwise
        ``(steps, features)``, with one feature of the flattened observation hidden at a time.
    """
    batch, task = steps_of(demos, reward)
    rows = np.asarray(steps)
    if rows.ndim != 1 or rows.dtype.kind not in "iu" or not rows.size:
        raise ValueError(f"steps must be a list of step numbers, got {steps!r:.60}.")
    if rows.min() < 0 or rows.max() >= len(batch):
        raise ValueError(f"steps must be from 0 to {len(batch) - 1}, got {steps!r:.60}.")
    sample = flat(batch.obs(np.linspace(0, len(batch) - 1, min(len(batch), 255)).astype(int)))
    usual = median_frame(sample).astype(sample.dtype)
    parts, shape = _parts(task.layout, len(usual), patch)
    totals, covers = np.zeros((len(rows), len(usual))), np.zeros(len(usual))
    for part in parts:
        covers[part] += 1
    for total, row in zip(totals, rows, strict=True):
        step = batch.take(np.array([row]))
        pair = flat(np.concatenate([step.obs(), step.next_obs()]))
        # Most of a game's frame is background, and hiding that would change nothing.
        unusual = (pair != usual).any(axis=0)
        hidden = [part for part in parts if unusual[part].any()]
        variants = np.repeat(pair[None], 1 + len(hidden), axis=0)
        for variant, part in zip(variants[1:], hidden, strict=True):
            variant[:, part] = usual[part]
        rewards = step_rewards(reward, _as_steps(variants, step))
        for part, change in zip(hidden, np.abs(rewards[1:] - rewards[0]), strict=True):
            total[part] += change
    maps = totals / covers
    if task.pixels:
        maps = task.layout.planes(task.layout.split(maps))[:, 0, 0]
    return maps.reshape(len(rows), *shape)


def _parts(layout: Layout, size: int, patch: int | None) -> tuple[list[Array], tuple[int, ...]]:
    """The places of each part in a flattened observation, and the shape of one map."""
    places = np.arange(size)
    if layout.image is None:
        return list(places[:, None]), (size,)
    sides = layout.image[1:]
    patch = max(1, max(sides) // PATCHES_ACROSS) if patch is None else count("patch", patch)
    grid, stride = layout.planes(layout.split(places[None])), max(1, patch // 2)
    corners = product(*(range(0, max(1, side - patch + stride), stride) for side in sides))
    return [grid[..., y : y + patch, x : x + patch].ravel() for y, x in corners], sides


def _as_steps(pairs: Array, step: Transitions) -> Transitions:
    """Copies of ``step`` with ``(n, 2, features)`` as their observations before and after."""
    like = step.frames
    frames = unstructured_to_structured(pairs, like.dtype) if like.dtype.names else pairs
    frames = frames.reshape(-1, *like.shape[1:])
    index = np.arange(len(frames)).reshape(len(pairs), 2, -1)
    copies = step.take(np.zeros(len(pairs), int))
    # The value of ending would drown what the observation itself earns.
    never = np.zeros(len(pairs), bool)
    return replace(
        copies, frames=frames, index=index[:, 0], next_index=index[:, 1], terminated=never
    )
