"""What the built-in encoders share: the background, folding, and a loss that keeps small things."""

import math
from collections.abc import Sequence
from typing import Self

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

from irlkit.core.hardware import conv_dtype
from irlkit.core.task import Task
from irlkit.core.types import AnyEnv, Json
from irlkit.nets.inputs import CONTRAST

PATCH = 4
SCALE = 255 / CONTRAST
#: A pixel this far from the background, in units of ``CONTRAST``, belongs to an object.
FOREGROUND = 0.5
#: The weight, in background pixels, that each object's pixels share between them.
OBJECT_WEIGHT = 100.0


class FrameEncoder(nn.Module):
    """An encoder of ``env``'s frames. ``options`` are the arguments that rebuild it."""

    kind = "encoder"

    def __init__(self, env: AnyEnv | Task, **options: object) -> None:
        super().__init__()
        self.task, self.options = Task.of(env), options
        if self.task.layout.image is None:
            raise ValueError(
                f"{type(self).__name__} needs images, not {self.task.observation_space}. "
                "Vectors need no encoder."
            )
        self.image = self.task.layout.image

    def check(self, x: Tensor) -> Tensor:
        """Return ``x``, or raise ``ValueError`` if it is not a batch of these frames."""
        if x.shape[1:] != self.image or not x.is_floating_point():
            raise ValueError(
                f"Expected float frames of shape (batch, {', '.join(map(str, self.image))}), "
                f"got {x.dtype} {tuple(x.shape)}."
            )
        return x

    def to_state(self) -> Json:
        """What :func:`~irlkit.save` writes."""
        return {
            "builtin": type(self).__name__,
            "task": self.task.to_json(),
            "options": self.options,
            "weights": self.state_dict(),
        }

    @classmethod
    def from_state(cls, state: Json) -> Self:
        """Invert :meth:`to_state`."""
        encoder = cls(Task.from_json(state["task"]), **state["options"])
        encoder.load_state_dict(state["weights"])
        return encoder.eval()


class Reconstructor(FrameEncoder):
    """An encoder that is trained to redraw how a frame differs from the background."""

    background: Tensor
    fitted: Tensor
    #: What ``fit_encoder`` uses unless it is told otherwise.
    fit_steps, fit_rate = 2000, 5e-3

    def __init__(self, env: AnyEnv | Task, **options: object) -> None:
        super().__init__(env, **options)
        channels, height, width = self.image
        #: The shape of a frame whose 4×4 patches are folded into channels.
        self.folded = (channels * PATCH**2, -(-height // PATCH), -(-width // PATCH))
        self.register_buffer("background", torch.zeros(self.image))
        self.register_buffer("fitted", torch.tensor(False))

    def prepare(self, x: Tensor) -> None:
        """Take the background from a sample of frames. ``fit_encoder`` calls this first."""
        if not self.fitted:
            self.background.copy_(x.median(dim=0).values)
            self.fitted.fill_(True)

    def fold(self, x: Tensor) -> Tensor:
        """Frames less the background, as channels-last ``(batch, *folded)``."""
        _, rows, columns = self.folded
        x = (self.check(x).to(self.background) - self.background).mul_(SCALE)
        if any(padding := (0, columns * PATCH - x.shape[3], 0, rows * PATCH - x.shape[2])):
            x = F.pad(x, padding)
        # Picking values by their places is several times faster than copying a permuted view.
        places = torch.arange(math.prod(self.folded), device=x.device).view(x.shape[1:])
        order = rearrange(places, "c (h p) (w q) -> (h w c p q)", p=PATCH, q=PATCH)
        folded: Tensor = x.flatten(1).index_select(1, order).unflatten(1, (rows, columns, -1))
        return folded.permute(0, 3, 1, 2)

    def unfold(self, folded: Tensor) -> Tensor:
        """Invert :meth:`fold`, giving frames in [0, 1]."""
        x = F.pixel_shuffle(folded.float(), PATCH)[..., : self.image[1], : self.image[2]]
        return (x / SCALE + self.background).clamp(0, 1)

    def fast(self, x: Tensor) -> Tensor:
        """``x`` in the precision to train in. Encoding for use is always float32."""
        return x.to(conv_dtype(x.device))

    def hidden_matrices(self) -> Sequence[nn.Parameter]:
        """The weights that ``fit_encoder`` updates with Muon."""
        return [p for p in self.parameters() if p.ndim > 1]


def object_weights(target: Tensor) -> Tensor:
    """Weights for folded pixels, under which a small object counts as much as a large one.

    Each foreground pixel's weight is divided by the count of such pixels in the 12×12 around it.
    """
    foreground = (target.abs() > FOREGROUND).float()
    nearby = F.avg_pool2d(foreground.sum(1, keepdim=True), 3, 1, 1, divisor_override=1)
    return foreground.mul_(OBJECT_WEIGHT / nearby.clamp_(min=1)).add_(1)


def object_error(output: Tensor, target: Tensor) -> Tensor:
    """The squared error under :func:`object_weights`, summed over a frame, as a batch mean."""
    return ((output.float() - target).square() * object_weights(target)).sum() / len(target)
