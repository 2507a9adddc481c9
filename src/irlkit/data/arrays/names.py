"""What the usual key names mean."""

import re
from collections.abc import Iterable
from functools import lru_cache

#: Each role's names, without letter case, punctuation or a plural s.
ROLES = {
    "observations": "observation ob state frame image",
    "next_observations": "nextobservation nextob nextstate nextframe nextimage observationnext "
    "observationsnext obsnext statenext newob obs2",
    "actions": "action act ac",
    "rewards": "reward rew",
    "terminated": "terminated terminal termination isterminal",
    "truncated": "truncated timeout truncation islast",
    "dones": "done",
    "episode_starts": "episodestart isfirst",
    "episode_ids": "episode episodeid episodeindex ep trajectory trajectoryid trajid",
    "episode_lengths": "episodelength",
    "steps": "step timestep stepindex",
}
_ROLE_OF = {name: role for role, names in ROLES.items() for name in names.split()}


@lru_cache(maxsize=256)
def role_of(key: str) -> str | None:
    """The role that ``key`` names, if any."""
    name = re.sub(r"[\W_]", "", key.lower())
    return _ROLE_OF.get(name) or _ROLE_OF.get(name.removesuffix("s"))


def assign(keys: Iterable[str]) -> dict[str, str]:
    """The key that fills each role. Keys with no role are left out."""
    found: dict[str, list[str]] = {}
    for key in keys:
        if role := role_of(key):
            found.setdefault(role, []).append(key)
    chosen = {}
    for role, rivals in found.items():
        # Beside "obs", "states" and "frames" are a simulator's state and a video.
        best = [key for key in rivals if "ob" in key.lower()] or rivals
        if len(best) > 1:
            raise ValueError(f"Both {best[0]!r} and {best[1]!r} name the {role}. Keep one of them.")
        chosen[role] = best[0]
    return chosen
