"""Writes docs/choosing.md from the files in benchmarks/results."""

import json
from pathlib import Path
from statistics import median

from results_page import DOCS, RESULTS, table


def read(name):
    return json.loads((RESULTS / f"{name}.json").read_text())


def scores():
    rows = [
        [
            row["env"],
            row["method"],
            f"{row['steps']:,}" if row["seconds"] else "",
            ", ".join(f"{x:.{0 if abs(x) > 10 else 1}f}" for x in row["returns"]).replace("-", "−"),
            f"{median(row['seconds']):.1f}" if row["seconds"] else "",
        ]
        for row in sorted(read("rl_scores") + read("imitation_scores"), key=lambda r: r["env"])
    ]
    return table(["task", "method", "steps", "return of each seed", "seconds"], rows)


def mujoco():
    cells = {(row["env"], row["method"]): row for row in read("mujoco_scores")}
    rows = [
        [
            env,
            f"{cells[env, 'demonstrator']['return']:,.0f}",
            *(
                f"{cell['score']:.2f} at {cell['steps'] // 1000}k"
                for cell in (cells[env, method] for method in ("AIRL", "GAIL", "retrained"))
            ),
        ]
        for env in dict.fromkeys(env for env, _ in cells)
    ]
    return table(["task", "demonstrator's return", "AIRL", "GAIL", "retrained on AIRL's"], rows)


def main():
    parts = {part.__name__: part() for part in (scores, mujoco)}
    template = Path(__file__).with_suffix(".md").read_text()
    (DOCS / "choosing.md").write_text(template.format(**parts))


if __name__ == "__main__":
    main()
