"""Writes docs/autonomous-results.md and its figures from benchmarks/results/autonomous."""

import json
from pathlib import Path

import numpy as np
from results_page import table

from irlkit.functional.statistics import mean_interval
from irlkit.report.style import COLOURS, dress, finish, new_figure

RESULTS, DOCS = Path(__file__).parent / "results/autonomous", Path(__file__).parents[1] / "docs"
#: Li's Figure 6.4: mean (standard error) over 5 seeds.
PUBLISHED_DEPLOYED = {
    "MEDAL": "0.98 (0.02)", "VaPRL": "0.98 (0.02)", "R3L": "0.96 (0.04)", "FBRL": "0.94 (0.04)",
    "Naive": "0.32 (0.17)",
}  # fmt: skip
#: Li's Figure 7.5: lives finished, mean ± standard error, and median.
PUBLISHED_LIVES = {
    "QWALE": "9 of 10; 44,400 ± 24,600; 8,900",
    "SAC": "7 of 10; 123,700 ± 25,500; 157,200",
    "GAIL-s": "8 of 10; 83,200 ± 23,800; 75,600",
    "GAIL-sa": "7 of 10; 61,500 ± 28,700; 2,400",
    "SAC-RND": "7 of 10; 94,800 ± 26,900; 51,400",
}
PUBLISHED_WORLDS = {
    "static": "0", "dynamic": "0.72", "environment-shaping": "0.40", "reward-shaping": "0.22",
}  # fmt: skip
NAMES = {
    "Naive": "naive", "oracle": "oracle (resets)", "BC": "behavioural cloning",
    "GAIL": "GAIL, no resets", "GAIL-resets": "GAIL, resets",
}  # fmt: skip


def runs(example, **wanted):
    found = json.loads((RESULTS / f"{example}.json").read_text())
    return [run for run in found if wanted.items() <= run["arguments"].items()]


def by_method(*examples):
    found = [run for example in examples for run in runs(example)]
    methods = dict.fromkeys(run["arguments"]["method"] for run in found)
    return {m: [run for run in found if run["arguments"]["method"] == m] for m in methods}


def estimate(values, digits=2):
    """The mean, with its 95% bootstrap interval where there are several values."""
    mean, low, high = (f"{x:,.{digits}f}" for x in (np.mean(values), *mean_interval(values)))
    return (f"{mean} ({low} to {high})" if len(values) > 1 else mean).replace("-", "−")


def column(found, key):
    return np.array([[row[key] for row in run["curve"]] for run in found])


def each(values):
    return ", ".join(f"{value:.2f}" for value in values)


def curves(name, panels):
    """Deployed success: the mean over seeds, in the band from the worst to the best."""
    figure = new_figure(3 + 4 * len(panels), 3.2)
    for ax, (title, lines) in zip(
        np.ravel(figure.subplots(1, len(panels))), panels.items(), strict=True
    ):
        for colour, (label, found) in zip((*COLOURS, "#999999"), lines.items(), strict=False):
            x, y = column(found, "steps").mean(axis=0) / 1000, column(found, "deployed_success")
            ax.plot(x, y.mean(axis=0), color=colour, label=NAMES.get(label, label))
            ax.fill_between(x, y.min(axis=0), y.max(axis=0), color=colour, alpha=0.15, linewidth=0)
        ax.set(title=title, ylim=(-0.03, 1.03))
        dress(ax, "thousands of steps", "deployed success")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside right center", frameon=False)
    finish(figure, DOCS / f"figures/{name}.png")
    return f"![Deployed success while training](figures/{name}.png)"


def optimum():
    rows = []
    for task in ("Hunting", "Taxi"):
        for method in ("DQN", "PPO"):
            found = runs("hunting_optimum", task=task, method=method)
            scores, returns = ([run[key] for run in found] for key in ("normalised", "policy"))
            ends = [estimate([found[0][key]], 1) for key in ("random", "optimum")]
            steps = f"{found[0]['steps']:,}"
            rows.append([task, method, steps, estimate(scores, 3), estimate(returns, 1), *ends])
    return table(["task", "learner", "steps", "score", "return", "random", "optimum"], rows)


def ecology(scatter):
    rows = []
    for world, published in PUBLISHED_WORLDS.items():
        found = runs("hunting_ecology", world=world, scatter=scatter)
        success = column(found, "deployed_success")
        own = estimate([run["own_success"] for run in found])
        cells = own, estimate(success[:, -1]), estimate(success.mean(axis=1)), published
        rows.append([world.replace("-", " "), f"{found[0]['bits']:.2f}", *cells])
    header = ["training", "bits", "success, own world", "on the deer", "mean while training"]
    return table([*header, "published"], rows)


def reset_free(methods, published=None):
    rows = []
    for method, found in methods.items():
        success = column(found, "deployed_success")
        cells = [NAMES.get(method, method), estimate(success[:, -1]), each(success[:, -1])]
        if method == "BC":
            cells += ["–", "–"]
        else:
            continuing = 1000 * column(found, "continuing")[:, -1]
            cells += [estimate(success.mean(axis=1)), estimate(continuing, 1)]
        if published:
            minutes = np.mean([run["cpu_seconds"] for run in found]) / 60
            cells += [f"{minutes:.1f}", published.get(method, "–")]
        rows.append(cells)
    header = ["method", "deployed success", "each seed", "mean while training", "continuing"]
    return table(header + ["CPU minutes", "published"] * bool(published), rows)


def lives(example, published=None):
    rows = []
    for method, found in by_method(example).items():
        steps = np.array([[life["steps"] for life in run["lives"]] for run in found])
        done = sum(life["finished"] for run in found for life in run["lives"])
        cells = [method, f"{done} of {steps.size}", estimate(steps.ravel(), 0)]
        cells += [f"{np.median(steps):,.0f}", f"{steps.max():,}"]
        if published:
            cells.append("; ".join(f"{mean:,.0f}" for mean in steps.mean(axis=1)))
        rows.append([*cells, published[method]] if published else cells)
    header = ["method", "finished", "mean steps", "median", "longest"]
    more = ["mean for each prior", "published: finished; mean; median"]
    return table(header + more * bool(published), rows)


def airl():
    found = runs("hunting_airl")
    rows = [
        [name, estimate([true], 0), estimate([run["rewards"][name][1] for run in found], 1)]
        for name, (true, _) in found[0]["rewards"].items()
    ]
    figures = {k: estimate([run[k] for run in found], 3) for k in ("policy", "planned", "pearson")}
    return {"airl": table(["step", "true reward", "AIRL's reward"], rows), **figures}


def speed():
    rates = json.loads((RESULTS / "speed.json").read_text())["rates"]
    rows = [[name, *(f"{round(r, -3):,}" for r in row.values())] for name, row in rates.items()]
    return table(["environments at once", *rates["Hunting"]], rows)


def main():
    tabletop = by_method("tabletop_medal", "tabletop_imitation")
    hunting = by_method("hunting_reset_free")
    worlds = {
        title: {
            w.replace("-", " "): runs("hunting_ecology", world=w, scatter=s)
            for w in PUBLISHED_WORLDS
        }
        for title, s in (("nothing is moved", False), ("scatter=True", True))
    }
    every = [r for path in RESULTS.glob("*_*.json") for r in runs(path.stem)]
    parts = {
        "cpu": every[0]["cpu"],
        "commits": ", ".join(sorted({run["commit"] for run in every})),
        "optimum": optimum(),
        "in_place": ecology(False),
        "scattered": ecology(True),
        "ecology_curves": curves("hunting-ecology", worlds),
        "medal": reset_free(tabletop, PUBLISHED_DEPLOYED),
        "medal_curves": curves("tabletop", {"": {m: r for m, r in tabletop.items() if m != "BC"}}),
        "qwale": lives("tabletop_qwale", PUBLISHED_LIVES),
        "frozen": each(run["frozen"] for run in runs("tabletop_qwale", method="QWALE")),
        "hunting": reset_free(hunting),
        "hunting_curves": curves("hunting-reset-free", {"": hunting}),
        "hunting_lives": lives("hunting_single_life"),
        "hunting_frozen": each(r["frozen"] for r in runs("hunting_single_life", method="QWALE")),
        "speed": speed(),
        **airl(),
    }
    template = Path(__file__).with_name("autonomous_page.md").read_text()
    (DOCS / "autonomous-results.md").write_text(template.format(**parts))


if __name__ == "__main__":
    main()
