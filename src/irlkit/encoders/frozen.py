"""Running any ``Encoder`` on stored frames, and checking that it keeps the contract."""

from copy import deepcopy

import numpy as np
import torch
from gymnasium import spaces
from gymnasium.vector.utils import batch_space
from torch import Tensor, nn

from irlkit.core.protocols import Encoder
from irlkit.core.spaces import as_batch
from irlkit.core.task import Task
from irlkit.core.types import AnyEnv, Array, Space
from irlkit.nets.inputs import flatten, to_tensor
from irlkit.storage.memory import allocate

#: Frames encoded at once. Larger batches fall out of the cache and run slower.
CHUNK = 64


def encoder_input(encoder: object, task: Task, frames: Array) -> Tensor:
    """Frames as an encoder takes them: float32 on its device, and images in [0, 1]."""
    tensors = [*encoder.parameters(), *encoder.buffers()] if isinstance(encoder, nn.Module) else []
    device, space = tensors[0].device if tensors else None, task.observation_space
    if not task.pixels:
        return to_tensor(flatten(space, frames), device).clone()
    return unit_range(space, to_tensor(np.ascontiguousarray(task.layout.planes(frames)), device))


def unit_range(space: Space, images: Tensor) -> Tensor:
    """Images of ``space`` as float32 in [0, 1]."""
    assert isinstance(space, spaces.Box)
    if images.dtype == torch.uint8:
        return images.float().div_(255)
    low, high = float(space.low.min()), float(space.high.max())
    return (images.float() - low) / (high - low)


class FrozenEncoder:
    """A private copy of an encoder that maps stored frames to stored codes."""

    def __init__(self, encoder: Encoder, task: Task) -> None:
        self.shape = check_encoder(encoder, task)
        self.encoder, self.task = _frozen(encoder), task

    @torch.no_grad()
    def __call__(self, frames: Array) -> Array:
        codes = np.empty((0, *self.shape), np.float32)
        for start in range(0, len(frames), CHUNK):
            z = self.encoder.encode(encoder_input(self.encoder, self.task, frames[start:][:CHUNK]))
            chunk = (z.float() if z.is_floating_point() else z).numpy(force=True)
            if start == 0:
                codes = allocate((len(frames), *self.shape), chunk.dtype)
            codes[start : start + CHUNK] = chunk
        return codes


@torch.no_grad()
def check_encoder(encoder: Encoder, env: AnyEnv | Task) -> tuple[int, ...]:
    """Return the shape of one frame's code, or raise an error that says what is wrong."""
    task, name = Task.of(env), type(encoder).__name__
    if isinstance(encoder, type | str) or not callable(getattr(encoder, "encode", None)):
        raise TypeError(
            f"An encoder is an object with a method encode(x: Tensor) -> Tensor, got {encoder!r}."
        )
    space = batch_space(task.observation_space, 3)
    space.seed(0)
    frames = task.layout.split(as_batch(task.observation_space, space.sample()))[:, 0]
    frozen = _frozen(encoder)
    x = encoder_input(frozen, task, frames)
    try:
        z, again, alone = (frozen.encode(batch.clone()) for batch in (x, x, x[:1]))
    except Exception as error:
        raise ValueError(
            f"{name}.encode failed on float32 input of shape {tuple(x.shape)}: {error}"
        ) from error
    if not isinstance(z, Tensor):
        raise TypeError(f"{name}.encode must return one torch.Tensor, not a {type(z).__name__}.")
    if z.shape[:1] != (3,) or alone.shape != (1, *z.shape[1:]) or not z.numel():
        raise ValueError(
            f"{name}.encode must keep the batch as the first axis, but batches of 3 and 1 gave "
            f"shapes {tuple(z.shape)} and {tuple(alone.shape)}."
        )
    z, again, alone = z.float(), again.float(), alone.float()
    if not z.isfinite().all():
        raise ValueError(f"{name}.encode returned NaN or infinity.")
    if not torch.allclose(z, again, atol=1e-5):
        raise ValueError(f"{name}.encode is random. It must give one code a frame, such as a mean.")
    # A few values may flip where a discrete code is near a tie.
    if torch.isclose(z[:1], alone, rtol=1e-2, atol=1e-3).float().mean() < 0.98:
        raise ValueError(
            f"{name}.encode gives a frame a code that depends on the rest of its batch."
        )
    return tuple(z.shape[1:])


def _frozen(encoder: Encoder) -> Encoder:
    copy = deepcopy(encoder)
    if isinstance(copy, nn.Module):
        copy.eval().requires_grad_(False)
    return copy
