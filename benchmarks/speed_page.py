"""Writes docs/speed.md from the files in benchmarks/results."""

import json
from itertools import groupby
from pathlib import Path

from results_page import DOCS, RESULTS, table


def read(name):
    return json.loads((RESULTS / f"{name}.json").read_text())


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def ratios(row, side):
    pairs = zip(row["peer"], row[side], strict=True)
    return ", ".join(f"{peer['seconds'] / ours['seconds']:.1f}" for peer, ours in pairs)


def feature(row):
    beside = f"**{ratios(row, 'irlkit')}** {row['peer_name']}" if "peer" in row else ""
    return [
        row["name"],
        f"{row['size']:,} {row['unit']}" if row["unit"] else "",
        ", ".join(duration(size["seconds"]) for size in row["irlkit"]),
        ", ".join(f"{size['megabytes']:,}" for size in row["irlkit"]),
        beside + (f" (float32: {ratios(row, 'float32')})" if "float32" in row else ""),
    ]


def features():
    header = ["feature", "size", "time", "peak MiB", "times as fast as"]
    groups = groupby(read("speed")["rows"], lambda row: row["group"])
    return "\n\n".join(
        f"### {name}\n\n{table(header, map(feature, rows))}" for name, rows in groups
    )


def commits():
    return " and ".join(dict.fromkeys(row["commit"] for row in read("speed")["rows"]))


def races():
    def row(label, race):
        ours, peer = race["irlkit"], race["peer"][-1]
        ratio = f"{peer['seconds'] / ours['seconds']:.1f}"
        if peer["score"] < race["target"]:
            ratio = f"more than {ratio}"
        elif len(race["peer"]) > 1:
            ratio = f"{race['peer'][-2]['seconds'] / ours['seconds']:.1f} to {ratio}"
        cells = (
            f"{x['score']:.1f} after {x['seconds']:,.0f} s, {x['steps'] // 1000:,}k steps"
            for x in (ours, peer)
        )
        return [label, *cells, f"**{ratio}**", race["commit"]]

    rows = [
        row("AIRL to 28 on Freeway, beside imitation", read("race_airl")),
        row("PPO on Pong, beside Stable-Baselines3", read("race_ppo")),
    ]
    return table(["race", "irlkit", "the peer, when stopped", "times as soon", "commit"], rows)


def overhead():
    found = read("overhead")
    rows = [
        [f"{method} on {game.title()}", *(f"{share:.0%}" for share in shares.values())]
        for game, methods in found["games"].items()
        for method, shares in methods.items()
    ]
    return table([f"at commit {found['commit']}", "emulator", "matrix kernels", "the rest"], rows)


def main():
    parts = {part.__name__: part() for part in (features, commits, races, overhead)}
    template = Path(__file__).with_suffix(".md").read_text()
    (DOCS / "speed.md").write_text(template.format(**parts))


if __name__ == "__main__":
    main()
