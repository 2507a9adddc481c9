"""Networks that give a step one number: reward heads, and AIRL's shaping head."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from irlkit.core.hardware import conv_dtype, default_device
from irlkit.core.task import Task
from irlkit.core.types import Array
from irlkit.nets.inputs import Moments, VectorInput, to_tensor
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
        # Casting and reordering in one call takes twice as long.
        maps = x.flatten(1, 2).to(dtype, copy=True).contiguous(memory_format=torch.channels_last)
        return torch.relu(self.layers.forward(maps.sub_(mean), scale))


class Head(nn.Module):
    """A function of the state, read from its frames or, with ``code``, from their codes.

    Unless it is ``state_only``, it is g(s) + g′(s, a). The first term can then be trained alone,
    on experience that has no actions.
    """

    def __init__(
        self, task: Task, code: tuple[int, ...] | None, shape: HeadShape, state_only: bool = True
    ) -> None:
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
        self.action = None if state_only else VectorInput(task.action_space)
        self.build(shape.width)
        self.device = (
            torch.device("cpu") if isinstance(self.torso, VectorTorso) else default_device()
        )
        self.to(self.device)

    def build(self, width: int) -> None:
        """Make what :meth:`score` needs."""
        depth = 0 if getattr(self.torso, "layers", None) else 2
        self.top = _scalar_mlp(self.torso.features, width, depth)
        if self.action:
            inputs = self.torso.features + self.action.shape[0]
            self.joint = _scalar_mlp(inputs, width, max(depth, 1))

    def observe(self, frames: Array, actions: Array | None) -> None:
        """Update the inputs' statistics from single frames or codes, and from actions."""
        self.torso.observe(frames)
        if self.action and actions is not None:
            self.action.observe(actions)

    def read(
        self, stacks: Array, actions: Array | None, exact: bool
    ) -> tuple[Tensor, Tensor | None]:
        """The features of the states and, if they count, of the actions."""
        x = stacks if self.coded else stacks.reshape(len(stacks), *self.layout.shape)
        taken = self.action(actions) if self.action and actions is not None else None
        return self.torso(self.torso.prepare(x), exact), taken

    def score(self, features: Tensor, actions: Tensor | None) -> Tensor:
        """``(batch,)`` values of what :meth:`read` gives."""
        values: Tensor = self.top(features)
        if actions is not None:
            values = values + self.joint(torch.cat([features, actions], dim=1))
        return values.squeeze(1)

    def forward(self, stacks: Array, actions: Array | None = None, exact: bool = False) -> Tensor:
        """``(batch,)`` values of ``(batch, stack, ...)`` frames or codes. ``exact`` is float32."""
        return self.score(*self.read(stacks, actions, exact))


def _scalar_mlp(inputs: int, width: int, depth: int) -> nn.Sequential:
    sizes = (inputs, *[width] * depth)
    return mlp(sizes, lambda: nn.ReLU(inplace=True)).append(
        orthogonal(nn.Linear(sizes[-1], 1), 0.1)
    )
