"""Records keyboard play in a window."""

from typing import Any

import numpy as np
from gymnasium import spaces

from irlkit.core.config import count
from irlkit.core.extras import optional
from irlkit.core.spaces import stack_observations
from irlkit.core.types import Array, Env, Json
from irlkit.data.demos import Demos
from irlkit.data.episode import Episode
from irlkit.envs.make import make_single_env
from irlkit.loop.progress import console

ARCADE_KEYS = {"UP": "up", "DOWN": "down", "LEFT": "left", "RIGHT": "right", "FIRE": "space"}
WINDOW_HEIGHT = 640


def key_map(env: Env) -> dict[tuple[str, ...], Any]:
    """The action for each combination of keys; ``()`` is what happens with none held."""
    space = env.action_space
    if isinstance(space, spaces.Box) and space.shape in ((1,), (2,)) and space.is_bounded():
        axes = (("left", "right"), ("down", "up"))
        keys: dict[tuple[str, ...], Any] = {(): (space.low + space.high) / 2}
        for axis, names in enumerate(axes[: space.shape[0]]):
            keys |= {
                (*held, name): np.where(np.arange(len(bound)) == axis, bound, action)
                for held, action in keys.items()
                for name, bound in zip(names, (space.low, space.high), strict=True)
            }
        return keys
    if not isinstance(space, spaces.Discrete):
        raise ValueError(f"A keyboard can play Discrete actions or a Box of 1 or 2, not {space}.")
    if meanings := getattr(env.unwrapped, "get_action_meanings", None):
        return {
            tuple(key for word, key in ARCADE_KEYS.items() if word in meaning): action
            for action, meaning in enumerate(meanings())
        }
    first, size = int(space.start), int(space.n)
    keys = {(str(i),): first + i for i in range(min(size, 10))}
    if size <= 3:
        keys |= {("left",): first, ("right",): first + size - 1}
    return {(): first + (size == 3), **keys}


def record_human(name: str, options: Json, episodes: int, fps: int, seed: int) -> Demos:
    """Play until ``episodes`` have ended or the window closes. An unfinished episode is kept."""
    episodes, fps = count("episodes", episodes), count("fps", fps)
    pygame = optional("pygame", "human")
    env = make_single_env(name, render_mode="rgb_array", **options)
    keys, clock, recorded = key_map(env), pygame.time.Clock(), []
    observations = [env.reset(seed=seed)[0]]
    actions: list[Any] = []
    rewards: list[float] = []
    height, width = np.shape(env.render())[:2]  # type: ignore[arg-type]
    pygame.display.init()
    window = pygame.display.set_mode((WINDOW_HEIGHT * width // height, WINDOW_HEIGHT))
    console.print(f"Keys: {', '.join(sorted({k for held in keys for k in held}))}. Escape ends.")

    def finish(terminated: bool) -> None:
        frames = stack_observations(env.observation_space, observations)
        recorded.append(Episode(frames, np.array(actions), np.array(rewards), terminated))

    try:
        while len(recorded) < episodes:
            pygame.display.set_caption(f"irlkit: {name}, episode {len(recorded) + 1} of {episodes}")
            picture: Array = np.swapaxes(env.render(), 0, 1)  # type: ignore[arg-type]
            pygame.transform.scale(pygame.surfarray.make_surface(picture), window.size, window)
            pygame.display.flip()
            clock.tick(fps)
            events = pygame.event.get()
            # A tap that began and ended since the last step still counts.
            tapped = {pygame.key.name(e.key) for e in events if e.type == pygame.KEYDOWN}
            if "escape" in tapped or any(e.type == pygame.QUIT for e in events):
                break
            down = pygame.key.get_pressed()
            possible = [
                h for h in keys if all(k in tapped or down[pygame.key.key_code(k)] for k in h)
            ]
            action = keys[max(possible, key=len)]
            obs, reward, terminated, truncated, _ = env.step(action)
            observations.append(obs)
            actions.append(action)
            rewards.append(float(reward))
            if terminated or truncated:
                finish(terminated)
                observations, actions, rewards = [env.reset()[0]], [], []
    except KeyboardInterrupt:
        # What has been played is still worth saving.
        del actions[len(rewards) :], observations[len(rewards) + 1 :]
    finally:
        pygame.quit()
    if actions:
        finish(False)
    return Demos(recorded, env)
