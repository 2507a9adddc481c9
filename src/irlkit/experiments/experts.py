"""The recipes that train the bundled experts on the true reward."""

from dataclasses import dataclass, field

from irlkit.envs.make import make_env
from irlkit.loop.train import train
from irlkit.nets.actor import NetworkPolicy
from irlkit.rl.ppo import PPO, PPOConfig
from irlkit.storage.atomic import PathLike


@dataclass(frozen=True)
class Recipe:
    """How to train one expert."""

    steps: int
    config: PPOConfig = field(default_factory=PPOConfig)
    #: Added to actions' initial logits. Only experts get this help; no imitation learner does.
    head_start: dict[int, float] = field(default_factory=dict)


RECIPES = {
    "catcher": Recipe(500_000, PPOConfig(entropy=0.01)),
    # Random play never crosses the road, so UP starts out likelier.
    "freeway": Recipe(800_000, PPOConfig(entropy=0.01, gamma=0.98), head_start={1: 1.5}),
    "pong": Recipe(3_000_000, PPOConfig(entropy=0.01)),
}


def train_expert(
    name: str, steps: int | None = None, run_dir: PathLike | None = None, seed: int = 0
) -> NetworkPolicy:
    """Train PPO on the true reward, by the bundled expert's recipe where there is one."""
    recipe, env = RECIPES.get(name, Recipe(500_000)), make_env(name, seed=seed)
    ppo = PPO(env, recipe.config, seed=seed)
    for action, logit in recipe.head_start.items():
        ppo.net.actor[-1].get_parameter("bias").data[action] += logit
    train(ppo, env, steps or recipe.steps, run_dir=run_dir)
    return ppo.policy
