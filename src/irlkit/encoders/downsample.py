"""The encoder that learns nothing."""

from torch import Tensor
from torch.nn import functional as F

from irlkit.core.config import count
from irlkit.core.task import Task
from irlkit.core.types import AnyEnv
from irlkit.encoders.base import FrameEncoder


class Downsample(FrameEncoder):
    """Averages each ``factor``×``factor`` square: by default a 20×20 map from an 80×80 frame."""

    def __init__(self, env: AnyEnv | Task, factor: int = 4) -> None:
        super().__init__(env, factor=count("factor", factor))
        self.factor = factor

    def encode(self, x: Tensor) -> Tensor:
        """The smaller frames."""
        return F.avg_pool2d(self.check(x), self.factor, ceil_mode=True)

    def decode(self, z: Tensor) -> Tensor:
        """Each value repeated over its square."""
        return F.interpolate(z, scale_factor=self.factor)[..., : self.image[1], : self.image[2]]
