"""Writes docs/results.md and its curves from the files in benchmarks/results."""

import json
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import irlkit as ik

RESULTS, DOCS = Path(__file__).parent / "results", Path(__file__).parents[1] / "docs"
GAMES = ("pong", "freeway", "catcher")
THESIS = {"pong": "fails", "freeway": "21–22", "catcher": "learns"}
ENCODERS = {"raw": "none", "autoencoder": "autoencoder", "VAE": "vae", "VQ-VAE": "vqvae"}
GRID = {name: f"encoders-{{}},encoder={key}" for name, key in ENCODERS.items()}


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


def budget(found):
    return f"{found[0]['experiment']['steps'] // 1000:,}k"


def timed(found, key="returns"):
    """The score, with the steps that it took."""
    return f"{score(found, key)} at {budget(found)}" if found else "–"


def by_game(rows, cell=score):
    cells = [
        [name, *(cell(runs(prefix.format(g))) for g in GAMES)] for name, prefix in rows.items()
    ]
    return table(["", *map(str.title, GAMES)], cells)


def mean_while_training(found):
    """The mean of a run's curve, which is steadier than its last point."""
    return f"{np.mean([y for _, y in found[0]['curve']]):.1f}" if found else "–"


def headline():
    def row(game):
        found = runs(f"{game},"), runs(f"unfinished-{game},"), retrained(game)
        return [game.title(), THESIS[game], *map(timed, found)]

    header = ["game", "thesis", "AIRL's policy", "before its last stage", "retrained agent"]
    return table(header, map(row, GAMES))


def curves(name, groups):
    games = [game for game in GAMES if any(groups(game).values())]
    figure = Figure(figsize=(2 + 3 * len(games), 3), layout="constrained")
    for ax, game in zip(figure.subplots(1, len(games), squeeze=False)[0], games, strict=True):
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
        learned = runs(f"transfer-{game},")
        options = learned[0]["experiment"]["env_options"] if learned else {}
        name = ", ".join([game.title(), *(f"`{key}={value}`" for key, value in options.items())])
        return [name, score(learned, "copied"), timed(learned), timed(runs(f"true-{game},"))]

    header = ["game", "copied policy", "new agent, learned reward", "new agent, true reward"]
    return table(header, map(row, GAMES))


def fourth_game():
    airl = runs("roadrunner,")
    cells = score(runs("random,roadrunner")), timed(runs("roadrunner-expert,")), timed(airl)
    row = ["Road Runner", *cells, timed([run["retrained"] for run in airl])]
    return table(["game", "random play", "demonstrator", "AIRL's policy", "retrained agent"], [row])


def pong_episodes():
    returns = np.concatenate([run["returns"] for run in runs("pong,") + retrained("pong")])
    won, lost = (returns >= 19).sum(), (returns <= -19).sum()
    return f"Of those {len(returns)} episodes, {won} score 19 or more and {lost} score −19 or less"


def main():
    parts = {
        "headline": headline(),
        "curves": curves("airl", lambda g: {"AIRL": runs(f"{g},"), "retrained": retrained(g)}),
        "players": by_game(
            {
                "expert": "expert,{}",
                "behavioural cloning": "bc,env={}",
                "holding UP": "up,{}",
                "random play": "random,{}",
            }
        ),
        "methods": by_game(
            {
                "AIRL": "encoders-{},encoder=vqvae",
                "AIRL without the clone": "no-clone-{},",
                "GAIL": "gail-{},",
                "`AIRLConfig.thesis()`": "thesis-{},",
                "retrained on a constant reward": "controls-{},control=constant",
                "retrained on an untrained network": "controls-{},control=untrained",
            },
            timed,
        ),
        "one": by_game({"AIRL": "one-{},", "behavioural cloning": "one-bc,env={}"}),
        "one_steps": " and ".join(budget(runs(f"one-{g},")) for g in GAMES if runs(f"one-{g},")),
        "encoders": by_game(GRID, timed),
        "encoder_means": by_game(GRID, mean_while_training),
        "encoder_curves": curves("grid", lambda g: {n: runs(p.format(g)) for n, p in GRID.items()}),
        "fourth_game": fourth_game(),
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
