"""How often each encoder's reconstruction keeps Pong's ball and Freeway's chicken within 2 px.

python benchmarks/small_objects.py
"""

import json
import time
from pathlib import Path

import numpy as np
import torch
import tyro
from scipy.ndimage import uniform_filter

import irlkit as ik

# Each object is the brightest thing in its part of the frame: rows, columns, size in pixels, and
# the grey level that it must reach to count as there.
OBJECTS = {
    "pong": (slice(14, 73), slice(11, 69), (2, 1), 125),
    "freeway": (slice(6, 76), slice(22, 25), (2, 2), 190),
}


def locate(game, frames):
    """The object's (row, column) in each frame, or NaN where there is none."""
    rows, columns, size, level = OBJECTS[game]
    bright = uniform_filter(frames[:, rows, columns].astype(float), (1, *size))
    flat = bright.reshape(len(frames), -1)
    places = np.stack(np.unravel_index(flat.argmax(1), bright.shape[1:]), axis=1).astype(float)
    places[flat.max(1) < level] = np.nan
    return places


@torch.no_grad()
def kept(game, encoder, frames):
    """The share of frames with the object whose reconstruction has it within 2 px."""
    x = torch.tensor(frames[:, None] / 255, dtype=torch.float32).to(encoder.background.device)
    redrawn = torch.cat([encoder.decode(encoder.encode(part)) for part in x.split(128)])
    truth, found = locate(game, frames), locate(game, 255 * redrawn[:, 0].cpu().numpy())
    visible = ~np.isnan(truth[:, 0])
    return float((np.linalg.norm(found - truth, axis=1)[visible] <= 2).mean()), int(visible.sum())


def main(out: Path = Path("benchmarks/results/small_objects.json")):
    results = {}
    for game in OBJECTS:
        env = ik.make_env(game, num_envs=12, seed=500)
        demos = ik.collect_demos(ik.load_expert(game), env, episodes=12)
        for kind in (ik.VQVAE, ik.Autoencoder, ik.VAE):
            start = time.process_time()
            encoder = ik.fit_encoder(kind(env), demos[:10])
            seconds = time.process_time() - start
            share, frames = kept(game, encoder, demos[10:].frames)
            row = {"kept": round(share, 4), "frames": frames, "fit_cpu_seconds": round(seconds)}
            results.setdefault(game, {})[kind.__name__] = row
            print(game, kind.__name__, row, flush=True)
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    tyro.cli(main)
