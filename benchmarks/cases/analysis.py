"""Judging a reward, and drawing."""

from functools import partial

import numpy as np

import irlkit as ik
from cases import Case, inputs
from cases.inputs import CONTINUOUS, DISCRETE, GAME, LENGTH


def distance(measure, name):
    def maker(samples):
        rewards = [inputs.reward(name, seed=seed) for seed in (0, 1)]
        # Repeated episodes would count once, so these are played anew.
        env = ik.make_env(name, 16)
        episodes = -(-samples // (LENGTH if name == DISCRETE else 120))
        played = ik.collect_demos(ik.PPO(env).policy.sampling(), env, episodes)
        return partial(measure, *rewards, played, samples=samples)

    return maker


def correlation(episodes):
    played = inputs.demos(CONTINUOUS, episodes)
    return partial(ik.evaluation.return_correlation, inputs.reward(CONTINUOUS), played)


def saliency(steps):
    return partial(
        ik.evaluation.saliency, inputs.reward(GAME), inputs.demos(GAME), np.arange(steps)
    )


def gif(steps):
    played = inputs.demos(GAME).transitions()
    episode = ik.Episode(played.obs(slice(steps + 1)), played.actions[:steps])
    return partial(ik.report.save_gif, episode, inputs.reward(GAME), "play.gif", steps=steps)


def reconstructions(count):
    draw = ik.report.plot_reconstructions
    return partial(draw, inputs.vqvae(), inputs.demos(GAME), "frames.png", count=count)


def of_runs(draw, path):
    return lambda count: partial(draw, inputs.runs(count), path)


def cases():
    for measure in (ik.evaluation.epic, ik.evaluation.starc):
        yield Case(f"{measure.__name__}, vectors", 2048, "samples", distance(measure, DISCRETE))
        yield Case(f"{measure.__name__}, frames", 256, "samples", distance(measure, GAME))
    yield Case("return_correlation", 20, "episodes", correlation)
    yield Case("saliency", 6, "steps", saliency)
    yield Case("save_gif", 30, "steps", gif)
    yield Case("plot_reconstructions", 1, "frames", reconstructions)
    yield Case("plot_curves", 1, "runs", of_runs(ik.report.plot_curves, "curves.png"))
    yield Case("write_report", 1, "runs", of_runs(ik.report.write_report, "report.html"))
