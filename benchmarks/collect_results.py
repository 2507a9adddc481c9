"""Copies finished runs into benchmarks/results, and measures the players that need no training.

What is there already is kept, so runs can be added a few at a time.
"""

import json
from pathlib import Path

import numpy as np
import tyro

import irlkit as ik
from irlkit.experiments.run import EVAL_SEED

RESULTS = Path(__file__).parent / "results"
FIGURES = Path(__file__).parents[1] / "docs" / "figures"
GAMES, UP, DOWN, CHICKEN_HEIGHT = ("pong", "freeway", "catcher"), 1, 2, 14
BEHAVIOUR_EPISODES, FOURTH_GAME = 2, "ALE/RoadRunner-v5"


def curve(run_dir):
    rows = [row for row in ik.read_metrics(run_dir) if "return" in row]
    return [[row["steps"], round(row["return"], 2)] for row in rows[:: -(len(rows) // 50 + 1)]][
        ::-1
    ]


def behaviour(game, policy):
    """The share of each action and, in Freeway, the collisions in an episode."""
    env, actions, collisions = ik.make_single_env(game), [], 0
    names = env.unwrapped.get_action_meanings()
    for seed in range(BEHAVIOUR_EPISODES):
        (obs, _), done, height, falling = env.reset(seed=EVAL_SEED + seed), False, 0, False
        while not done:
            actions.append(int(policy(obs[None])[0]))
            obs, reward, terminated, truncated, _ = env.step(actions[-1])
            done = terminated or truncated
            if game == "freeway":
                # A collision pushes the chicken back although it neither asked to go nor scored.
                before, height = height, int(env.unwrapped.ale.getRAM()[CHICKEN_HEIGHT])
                pushed = height < before and not reward and DOWN not in actions[-2:]
                collisions += pushed and not falling
                falling = height < before
    shares = np.bincount(actions, minlength=len(names)) / len(actions)
    measured = {"actions": dict(zip(names, shares.round(3).tolist(), strict=True))}
    return measured | ({"collisions": collisions / BEHAVIOUR_EPISODES} if game == "freeway" else {})


def play(game, policy, **options):
    return ik.evaluate(policy, ik.make_env(game, 32, EVAL_SEED, **options), 32).returns.tolist()


def summary(folder, name):
    result = json.loads((folder / "result.json").read_text())
    e = result["experiment"]
    kept = {
        key: result[key]
        for key in ("experiment", "steps", "returns", "demonstrator")
        if key in result
    }
    kept["curve"] = curve(folder)
    if e["seed"] == 0 and name.split("/")[0] in (*GAMES, "bc") and e["env"] in GAMES:
        kept["behaviour"] = behaviour(e["env"], ik.load(folder / "policy"))
    if "retrained" in result:
        kept["retrained"] = summary(folder / "retrained", "")
    if name.startswith("transfer"):
        copied = ik.load(Path(e["reward"]).with_name("policy"))
        kept["copied"] = play(e["env"], copied, **e["env_options"])
    if name.endswith(("/seed=0", "=autoencoder", "=vae")):
        unseen = ik.collect_demos(ik.load_expert(e["env"]), ik.make_env(e["env"], 1, EVAL_SEED), 1)
        path = FIGURES / f"{e['env']}-{e['encoder'] or 'vqvae'}.png"
        ik.report.plot_reconstructions(ik.load(folder / "encoder"), unseen, path)
    return kept


def random_play(game):
    rng, choices = np.random.default_rng(0), ik.make_env(game, 1).single_action_space.n
    return lambda obs: rng.integers(choices, size=len(obs))


def fixed_player(game, name):
    policy = {
        "expert": ik.load_expert(game),
        "random": random_play(game),
        "up": lambda obs: np.full(len(obs), UP),
    }[name]
    return {"returns": play(game, policy), "behaviour": behaviour(game, policy)}


def keep(name, measure):
    path = RESULTS / "runs" / f"{name.replace('/', ',')}.json"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(measure()) + "\n")


def main(runs: Path = Path("runs")):
    """``runs`` holds the sweep's folder, results, and the folders of ``irlkit expert``."""
    for name in ik.sweep.read_sweep(Path(__file__).with_name("results.toml")):
        if ((folder := runs / "results" / name) / "result.json").exists():
            keep(name, lambda: summary(folder, name))  # noqa: B023
    keep("random/roadrunner", lambda: {"returns": play(FOURTH_GAME, random_play(FOURTH_GAME))})
    for game in GAMES:
        for name in ("expert", "random", *["up"] * (game == "freeway")):
            keep(f"{name}/{game}", lambda: fixed_player(game, name))  # noqa: B023
        if (folder := runs / f"expert-{game}-0").exists():
            keep(f"expert-training/{game}", lambda: {"curve": curve(folder)})


if __name__ == "__main__":
    tyro.cli(main)
