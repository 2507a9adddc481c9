"""A run's pictures: its policy at play, its reward and its encoder."""

from collections.abc import Callable, Iterator
from typing import Any

from matplotlib.figure import Figure

from irlkit.core.protocols import Encoder
from irlkit.core.types import VectorEnv
from irlkit.data.demos import Demos
from irlkit.loading import load
from irlkit.report.markup import Html, left_out, picture
from irlkit.report.reconstructions import plot_reconstructions
from irlkit.report.replay import environment, play
from irlkit.report.rewards import plot_reward_over_time, plot_saliency
from irlkit.report.runs import Run
from irlkit.report.video import gif_bytes

#: What a damaged file, or one that does not fit the others, raises.
UNUSABLE = (OSError, RuntimeError, TypeError, ValueError)


def gallery(run: Run, env: VectorEnv | None, encoder: Encoder | None, steps: int) -> Iterator[Html]:
    """Each picture that can be made of ``run``, and a note for each that cannot."""
    try:
        if (policy := _load(run, "policy", None)) is None:
            raise ValueError("The run has saved no policy, which it does when training ends.")
        with environment(run.task, env) as played_in:
            played = play(policy, played_in, steps)
    except UNUSABLE as error:
        yield left_out("video, reward over time, saliency and reconstructions", error)
        return
    reward = None
    try:
        reward = _load(run, "reward", encoder)
    except UNUSABLE as error:
        advice = " write_report takes the same encoder=." if "encoder=" in str(error) else ""
        yield left_out("reward over time, saliency and reconstructions", f"{error}{advice}")

    episode, demos = played.episode, Demos([played.episode], run.task)
    if played.unseen:
        yield left_out("video", played.unseen)
    else:
        yield _attempt(
            "Video",
            f"The policy's most likely actions, for the first {len(episode)} steps of an episode.",
            lambda: gif_bytes(episode, reward, steps, played.frames),
        )
    if reward is None:
        return
    yield _attempt(
        "Reward over time",
        "The learned reward along that play, with the true reward for comparison.",
        lambda: plot_reward_over_time(reward, episode),
    )
    yield _attempt(
        "Saliency",
        "How far the learned reward moves when a part of the observation takes its median value "
        "in that play. What never changed there shows nothing.",
        lambda: plot_saliency(reward, demos),
    )
    if reward.encoder:
        yield _attempt(
            "Reconstructions",
            "Frames of that play through the reward's encoder. The reward sees only the codes.",
            lambda: plot_reconstructions(reward.encoder.encoder, demos),
        )


def _load(run: Run, kind: str, encoder: Encoder | None) -> Any:
    if not (run.path / kind).exists():
        return None
    thing = load(run.path / kind, encoder)
    if getattr(thing, "kind", None) != kind:
        raise ValueError(f"The file {kind} holds a {type(thing).__name__}.")
    thing.task.require_same_spaces(run.task, f"The saved {kind}")
    return thing


def _attempt(title: str, caption: str, draw: Callable[[], Figure | bytes]) -> Html:
    try:
        return picture(draw(), title, caption)
    except UNUSABLE as error:
        return left_out(title.lower(), error)
