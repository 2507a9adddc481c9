"""A policy network on vectors as NumPy arrays, which act on a few observations much sooner."""

import numpy as np
import torch
from torch import Tensor

from irlkit.core.types import Array
from irlkit.nets.actor import ActorCritic, ReluActor
from irlkit.nets.inputs import flatten, standard_scores
from irlkit.nets.torsos import VectorTorso

#: Above this many multiplications in a layer, NumPy would start threads of its own.
MAX_PRODUCT = 2**18


class NumpyActor:
    """Shares the memory of ``net``, so make it once the optimisers hold the parameters."""

    def __init__(self, net: ActorCritic | ReluActor) -> None:
        self.net, self.max_rows = net, 0
        if isinstance(net.torso, VectorTorso):
            source = net.torso.input
            self.space, self.normalise = source.space, source.normalise
            self.mean, self.std = source.moments.mean.numpy(), source.moments.std.numpy()
            self.relu = isinstance(net, ReluActor)
            arrays = [p.detach().numpy() for p in net.actor.parameters()]
            arrays = [x[0] if self.relu else x.T for x in arrays]
            self.layers = list(zip(arrays[::2], arrays[1::2], strict=True))
            self.max_rows = MAX_PRODUCT // max(weight.size for weight, _ in self.layers)

    def outputs(self, obs: Array) -> Tensor:
        """``net.outputs(obs)``, without gradients."""
        if len(obs) > self.max_rows:
            with torch.no_grad():
                return self.net.outputs(obs)
        x = flatten(self.space, obs)
        if self.normalise:
            x = standard_scores(x, self.mean, self.std)
        for i, (weight, bias) in enumerate(self.layers):
            if i:
                x = np.maximum(x, 0, out=x) if self.relu else np.tanh(x, out=x)
            x = x.dot(weight)
            x += bias
        return torch.from_numpy(x)
