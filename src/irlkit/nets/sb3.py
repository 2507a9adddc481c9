"""Runs the policy in a Stable-Baselines3 ``.zip`` from its weights, without unpickling it."""

import io
import json
import pickle
import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor
from torch.nn import functional as F

from irlkit.core.task import Task
from irlkit.core.types import AnyEnv, Array
from irlkit.nets.inputs import flatten

ACTIVATIONS = {
    "Tanh": F.tanh,
    "ReLU": F.relu,
    "ELU": F.elu,
    "LeakyReLU": F.leaky_relu,
    "SiLU": F.silu,
}
#: By the policy's module: the prefixes of its feature extractor and of its layers, its default
#: activation, and whether tanh squashes its actions.
FAMILIES = {
    "common": (("pi_features_extractor", "features_extractor"),
               ("mlp_extractor.shared_net", "mlp_extractor.policy_net", "action_net"),
               "Tanh", False),
    "dqn": (("q_net.features_extractor",), ("q_net.q_net",), "ReLU", False),
    "sac": (("actor.features_extractor",), ("actor.latent_pi", "actor.mu"), "ReLU", True),
    "td3": (("actor.features_extractor",), ("actor.mu",), "ReLU", True),
}  # fmt: skip
#: Policy settings that either leave the deterministic action alone or are read here.
UNDERSTOOD = {
    "net_arch", "activation_fn", "ortho_init", "log_std_init", "optimizer_class",
    "optimizer_kwargs", "n_critics", "use_sde", "share_features_extractor",
}  # fmt: skip
NATURE_STRIDES = (4, 2, 1)


class SB3Policy:
    """The deterministic action of a standard MLP or CNN policy of PPO, A2C, DQN, SAC or TD3."""

    def __init__(self, path: Path, env: AnyEnv | None = None) -> None:
        try:
            with zipfile.ZipFile(path) as archive:
                data = json.loads(archive.read("data"))
                blob = io.BytesIO(archive.read("policy.pth"))
            self.weights: dict[str, Tensor] = torch.load(blob, "cpu", weights_only=True)
            module = data["policy_class"]["__module__"]
            kinds = [data[f"{part}_space"][":type:"] for part in ("observation", "action")]
        except (
            zipfile.BadZipFile,
            pickle.UnpicklingError,
            KeyError,
            ValueError,
            RuntimeError,
        ) as error:
            raise ValueError(
                f"{path} is damaged, or is no Stable-Baselines3 model ({error})."
            ) from None
        options = {k: v for k, v in data.get("policy_kwargs", {}).items() if k[0] != ":"}
        family = FAMILIES.get(re.sub(r"^stable_baselines3\.(\w+)\.policies$", r"\1", module))
        activation = re.sub(
            r".*\.(\w+)'>", r"\1", options.get("activation_fn", family and family[2]) or ""
        )
        unusual = options.keys() - UNDERSTOOD or data.get("use_sde") or "Dict" in kinds[0]
        if not family or unusual or activation not in ACTIVATIONS:
            raise ValueError(
                f"The policy in {path} is not a standard one, and only its code can run it. If you "
                "trust the file, load it with Stable-Baselines3 and pass the model as the policy."
            )
        if env is None and not (kinds[0].endswith(".Box'>") and kinds[1].endswith(".Discrete'>")):
            raise ValueError(f"{path} needs its environment's spaces: load_expert(path, env).")
        self.spaces = None if env is None else Task.of(env)
        self.activation, self.squashed = ACTIVATIONS[activation], family[3]
        self.extractor = next(filter(None, map(self._layers, family[0])), [])
        self.layers = [layer for prefix in family[1] for layer in self._layers(prefix)]

    def _layers(self, prefix: str) -> list[tuple[Tensor, Tensor]]:
        names = [
            k[:-7] for k in self.weights if k.startswith(prefix + ".") and k.endswith(".weight")
        ]
        return [(self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]) for name in names]

    @torch.no_grad()
    def __call__(self, obs: Any) -> Array:
        obs = np.asarray(obs)
        try:
            x = self._features(obs)
            for weight, bias in self.layers[:-1]:
                x = self.activation(F.linear(x, weight, bias))
            x = F.linear(x, *self.layers[-1])
        except RuntimeError as error:
            raise ValueError(
                f"The model was not made for observations of shape {obs.shape[1:]}."
            ) from error
        space, outputs = self.spaces and self.spaces.action_space, x.numpy()
        if isinstance(space, spaces.Box):
            outputs = outputs.reshape(-1, *space.shape)
            if self.squashed:
                outputs = space.low + (np.tanh(outputs) + 1) / 2 * (space.high - space.low)
            return outputs.clip(space.low, space.high)
        if isinstance(space, spaces.MultiDiscrete):
            parts = np.split(outputs, np.cumsum(space.nvec)[:-1], axis=1)
            return np.stack([part.argmax(1) for part in parts], axis=1)
        return np.asarray(outputs.argmax(1))

    def _features(self, obs: Array) -> Tensor:
        if obs.dtype != np.uint8 or obs.ndim != 4:
            flat = flatten(self.spaces.observation_space, obs) if self.spaces else obs
            return torch.tensor(flat, dtype=torch.float32).flatten(1)
        x = torch.tensor(obs) / 255
        # Stable-Baselines3 takes the shortest axis of an image for its channels.
        x = x if np.argmin(obs.shape[1:]) == 0 else x.permute(0, 3, 1, 2)
        if not self.extractor:
            return x.flatten(1)
        for (weight, bias), stride in zip(self.extractor, NATURE_STRIDES, strict=False):
            x = F.conv2d(x, weight, bias, stride).relu()
        return F.linear(x.flatten(1), *self.extractor[-1]).relu()
