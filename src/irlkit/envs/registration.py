"""irlkit's own entries in Gymnasium's registry. Their code is imported when one is made."""

import gymnasium as gym

NAMESPACE = "irlkit"


def register() -> None:
    """Add ``irlkit/Hunting-v0`` and ``irlkit/Tabletop-v0``, unless they are there."""
    for name in ("Hunting", "Tabletop"):
        if (key := f"{NAMESPACE}/{name}-v0") not in gym.registry:
            place = f"irlkit.envs.{name.lower()}:{name}"
            gym.register(
                key, f"{place}Env", vector_entry_point=f"{place}VectorEnv", max_episode_steps=200
            )
