"""Networks that give a state one number: AIRL's reward head and its shaping head."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from irlkit.core.hardware import conv_dtype, default_device
from irlkit.core.task import Task
from irlkit.core.types import Array
from irlkit.nets.inputs import Moments, to_tensor
from irlkit.nets.layers import convnet, mlp, orthogonal
from irlkit.nets.torsos import Cnn, ImageTorso, Torso, VectorTorso, make_torso

MAP_PLAN = ((16, 3, 1), (32, 4, 2))


@dataclass(frozen=True)
class HeadShape:
    """The shape of a head."""

    width: int = 64
    #: The torso for raw images.
    cnn: Cnn = "small"
    #: Whether a code shaped ``(channels, height, width)`` gets convolutions, or is flattened.
    conv_codes: bool = True


class CodeTorso(Torso):
    """Centres a stack of codes, and convolves them if they are maps."""

    def __init__(self, stack: int, code: tuple[int, ...], shape: HeadShape) -> None:
        super().__init__()
        self.moments = Moments(code)
        self.features = stack * math.prod(code)
        self.layers = None
        if shape.conv_codes and len(code) == 3 and min(code[1:]) > 1:
            self.features = shape.width
            self.layers = convnet((stack * code[0], *code[1:]), MAP_PLAN, shape.width)

    def observe(self, frames: Array) -> None:
        self.moments.update(self.prepare(frames[:: max(1, len(frames) // 2048)]))

    def prepare(self, obs: Array) -> Tensor:
        return to_tensor(obs, self.moments.mean.device)

    def forward(self, x: Tensor, exact: bool = False) -> Tensor:
        # One scale for all, since a deviation per feature would blow up those that seldom vary.
        mean, scale = self.moments.mean, 1 / (self.moments.std.max() + 1e-6)
        if self.layers is None:
            return ((x - mean) * scale).flatten(1)
        dtype = torch.float32 if exact else conv_dtype(x.device)
        mean = mean.repeat(x.shape[1], 1, 1)[None].to(dtype, memory_format=torch.channels_last)
        maps = x.flatten(1, 2).to(dtype, memory_format=torch.channels_last, copy=True)
        return torch.relu(self.layers(maps.sub_(mean).mul_(scale)))


class Head(nn.Module):
    """A function of the state, read from its frames or, with ``code``, from their codes."""

    def __init__(self, task: Task, code: tuple[int, ...] | None, shape: HeadShape) -> None:
        super().__init__()
        self.layout, self.coded = task.layout, code is not None
        self.torso: Torso
        if code is not None:
            self.torso = CodeTorso(task.layout.stack, code, shape)
        elif task.pixels:
            width = shape.width if shape.cnn == "small" else None
            self.torso = ImageTorso(task.observation_space, task.layout, True, shape.cnn, width)
        else:
            self.torso = make_torso(task.observation_space, task.layout)
        depth = 0 if getattr(self.torso, "layers", None) else 2
        sizes = (self.torso.features, *[shape.width] * depth)
        self.top = mlp(sizes, nn.ReLU).append(orthogonal(nn.Linear(sizes[-1], 1), 0.1))
        self.device = (
            torch.device("cpu") if isinstance(self.torso, VectorTorso) else default_device()
        )
        self.to(self.device)

    def forward(self, stacks: Array, exact: bool = False) -> Tensor:
        """``(batch,)`` values of ``(batch, stack, ...)`` frames or codes. ``exact`` is float32."""
        x = stacks if self.coded else stacks.reshape(len(stacks), *self.layout.shape)
        return self.top(self.torso(self.torso.prepare(x), exact)).squeeze(1)  # type: ignore[no-any-return]
