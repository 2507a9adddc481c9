"""Writes docs/results.md and its curves from the files in benchmarks/results."""

import json
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import irlkit as ik

RESULTS, DOCS = Path(__file__).parent / "results", Path(__file__).parents[1] / "docs"
GAMES = ("pong", "freeway", "catcher")
THESIS = {"pong": "fails", "freeway": "21–22", "catcher": "learns"}
ENCODERS = {"raw": "none", "autoencoder": "autoencoder", "VAE": "vae"}


def runs(prefix):
    return [json.loads(p.read_text()) for p in sorted(RESULTS.glob(f"runs/{prefix}*.json"))]


def retrained(game):
    return [run["retrained"] for run in runs(f"{game},")]


def score(found, key="returns"):
    """The mean over seeds, and each seed's where there are several."""
    means = [np.mean(run[key]) for run in found]
    each = f" ({', '.join(f'{mean:.1f}' for mean in means)})" if len(means) > 1 else ""
    return f"{np.mean(means):.1f}{each}" if means else "–"


def table(header, rows):
    """Rows with nothing measured are left out."""
    rows = [row for row in rows if any(cell != "–" for cell in row[1:])]
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines) if rows else ""


def by_game(rows):
    cells = [
        [name, *(score(runs(prefix.format(g))) for g in GAMES)] for name, prefix in rows.items()
    ]
    return table(["", *map(str.title, GAMES)], cells)


def headline():
    def row(game):
        first = runs(f"{game},")[0]
        steps = [f"{run['steps']:,}" for run in (first, first["retrained"])]
        policy = score(runs(f"{game},"))
        return [game.title(), THESIS[game], policy, steps[0], score(retrained(game)), steps[1]]

    header = ["game", "thesis", "AIRL's policy", "steps", "retrained agent", "steps"]
    return table(header, map(row, GAMES))


def curves(name, groups):
    figure = Figure(figsize=(11, 3), layout="constrained")
    for ax, game in zip(figure.subplots(1, 3), GAMES, strict=True):
        lines = {
            label: [[{"steps": x, "return": y} for x, y in run["curve"]] for run in found]
            for label, found in groups(game).items()
            if found
        }
        ik.report.plot_curves(lines, ax=ax)
        ax.set_title(game.title())
    figure.savefig(DOCS / "figures" / f"{name}.png", dpi=110)
    return f"![Returns while training](figures/{name}.png)"


def behaviour():
    players = {
        "AIRL": "{},seed=0",
        "cloning": "bc,env={}",
        "expert": "expert,{}",
        "holding UP": "up,{}",
    }
    rows = [
        [
            f"{game.title()}, {name}",
            ", ".join(f"{action} {share:.0%}" for action, share in seen["actions"].items()),
            seen.get("collisions", ""),
        ]
        for game in GAMES
        for name, prefix in players.items()
        for seen in (run["behaviour"] for run in runs(prefix.format(game)))
    ]
    return table(["player", "actions", "collisions an episode"], rows)


def small_objects():
    kept = json.loads((RESULTS / "small_objects.json").read_text())
    rows = [[name, *(f"{kept[g][name]['kept']:.1%}" for g in kept)] for name in kept["pong"]]
    return table(["encoder", "Pong's ball", "Freeway's chicken"], rows)


def classic():
    def row(name, r):
        def cell(key):
            worst = (min(r[key]) - r["random"]) / (r["demonstrator"] - r["random"])
            return f"{', '.join(f'{x:.0f}' for x in r[key])} (at least {worst:.2f})"

        ends = f"{r['random']:.0f}", f"{r['demonstrator']:.0f}"
        return [name, *ends, cell("airl"), cell("retrained"), f"{np.median(r['seconds']):.0f}"]

    found = json.loads((RESULTS / "classic.json").read_text())
    header = ["task", "random", "demonstrator", "AIRL's policy", "retrained agent", "seconds"]
    return table(header, [row(*item) for item in found.items()])


def transfer():
    def row(game):
        learned, true = (runs(f"transfer-{game},reward={end}") for end in ("runs", ""))
        true = [run for run in true if not run["experiment"]["reward"]]
        change = learned[0]["experiment"]["env_options"] if learned else ""
        return [f"{game.title()}, {change}", score(learned, "copied"), score(learned), score(true)]

    header = [
        "changed game",
        "copied policy",
        "new agent, learned reward",
        "new agent, true reward",
    ]
    return table(header, map(row, GAMES))


def pong_episodes():
    returns = np.concatenate([run["returns"] for run in runs("pong,") + retrained("pong")])
    won, lost = (returns >= 19).sum(), (returns <= -19).sum()
    return f"Of those {len(returns)} episodes, {won} score 19 or more and {lost} score −19 or less"


def main():
    parts = {
        "headline": headline(),
        "curves": curves("airl", lambda g: {"AIRL": runs(f"{g},"), "retrained": retrained(g)}),
        "controls": by_game(
            {
                "expert": "expert,{}",
                "behavioural cloning": "bc,env={}",
                "random play": "random,{}",
                "holding UP": "up,{}",
                "GAIL": "gail-{},",
                "`AIRLConfig.thesis()`": "thesis-{},",
                "retrained on a constant reward": "controls-{},control=constant",
                "retrained on an untrained network": "controls-{},control=untrained",
                "AIRL from one demonstration": "one-{},",
                "cloning from one demonstration": "one-bc,env={}",
            }
        ),
        "encoders": by_game(
            {name: f"encoders-{{}},encoder={key}" for name, key in ENCODERS.items()}
            | {"VQ-VAE": "{},"}
        ),
        "reconstructions": "\n\n".join(
            f"![{path.stem}](figures/{path.name})"
            for game in GAMES
            for path in sorted(DOCS.glob(f"figures/{game}-*.png"))
        ),
        "experts": curves("experts", lambda g: {"": runs(f"expert-training,{g}")}),
        "pong_episodes": pong_episodes(),
        "behaviour": behaviour(),
        "small_objects": small_objects(),
        "classic": classic(),
        "transfer": transfer(),
    }
    template = Path(__file__).with_name("results_page.md").read_text()
    (DOCS / "results.md").write_text(template.format(**parts))


if __name__ == "__main__":
    main()
