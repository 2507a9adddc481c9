"""A GIF of play beside the learned reward."""

from collections.abc import Iterator, Sequence
from io import BytesIO

import numpy as np
from matplotlib.ticker import MaxNLocator
from PIL import Image, ImageDraw, ImageFont

from irlkit.core.protocols import Reward
from irlkit.core.types import Array
from irlkit.data.episode import Episode
from irlkit.evaluation.scoring import steps_of
from irlkit.report.style import FAINT, INK, LINE, pictures
from irlkit.report.timeline import Timeline
from irlkit.storage.atomic import PathLike, atomic

HEIGHT, CHART_WIDTH = 240, 420
#: The edges of the plot inside the chart.
LEFT, RIGHT, TOP, BOTTOM = 52, CHART_WIDTH - 14, 32, HEIGHT - 26
#: The chart is drawn this many times too large and then shrunk, since Pillow's lines are jagged.
ZOOM = 3
GAME_COLOURS, CHART_COLOURS = 128, 96
FRAME_MILLISECONDS = 50


def save_gif(
    episode: Episode,
    reward: Reward | None,
    path: PathLike,
    *,
    steps: int = 300,
    frames: Sequence[Array] | Array | None = None,
) -> None:
    """Write the first ``steps`` of an episode, beside a plot of ``reward`` that grows with them.

    With ``reward=None`` there is only the play. ``frames`` are uint8 pictures to show in place of
    the observations, one for each step, such as those of ``env.render()``.
    """
    data = gif_bytes(episode, reward, steps, frames)
    with atomic(path) as partial:
        partial.write_bytes(data)


def gif_bytes(
    episode: Episode, reward: Reward | None, steps: int, frames: Sequence[Array] | Array | None
) -> bytes:
    """The file that :func:`save_gif` writes."""
    timeline = Timeline.of(episode, reward, steps)
    if frames is None:
        batch, task = steps_of(episode, reward)
        if not task.pixels:
            raise ValueError(
                f"Observations of shape {batch.shape} are no images. Give pictures as frames=."
            )
        frames = pictures(task, batch.obs(slice(timeline.steps)))
    elif len(frames) < timeline.steps or np.asarray(frames[0]).dtype != np.uint8:
        raise ValueError(f"frames must hold a uint8 picture for each of {timeline.steps} steps.")
    first, *rest = _compose([fit_height(f) for f in frames[: timeline.steps]], timeline)
    file = BytesIO()
    first.save(file, "GIF", save_all=True, append_images=rest, duration=FRAME_MILLISECONDS, loop=0)
    return file.getvalue()


def fit_height(frame: Array) -> Image.Image:
    """A picture no taller than the video."""
    image = Image.fromarray(frame)
    return image.resize(_fitted(image), Image.Resampling.BOX) if image.height > HEIGHT else image


def _fitted(image: Image.Image) -> tuple[int, int]:
    return max(1, round(image.width * HEIGHT / image.height)), HEIGHT


def _compose(frames: list[Image.Image], timeline: Timeline) -> Iterator[Image.Image]:
    """All frames share one palette and the chart stands still, so a GIF stores few changes."""
    size = _fitted(frames[0])
    games, palette = _quantise(frames, GAME_COLOURS)
    if timeline.rewards is not None:
        charts, more = _quantise(_charts(timeline), CHART_COLOURS)
        (chart, full), palette = charts + len(palette) // 3, palette + more
    for step, game in enumerate(games):
        image = Image.fromarray(game).resize(size, Image.Resampling.NEAREST)
        if timeline.rewards is not None:
            reached = round(_x(step, timeline)) + 2
            chart[:, :reached] = full[:, :reached]
            image = Image.fromarray(np.hstack([np.asarray(image), chart]))
        image.putpalette(palette)
        yield image


def _quantise(images: list[Image.Image], colours: int) -> tuple[Array, list[int]]:
    """``(images, height, width)`` indices into one palette."""
    strip = Image.fromarray(np.vstack([np.asarray(image.convert("RGB")) for image in images]))
    indexed = strip.quantize(colours, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    indices = np.array(indexed).reshape(len(images), -1, strip.width)
    return indices, (indexed.getpalette() or [])[: 3 * (int(indices.max()) + 1)]


def _charts(timeline: Timeline) -> list[Image.Image]:
    """The chart before any step, and after all of them."""
    assert timeline.rewards is not None
    image = Image.new("RGB", (ZOOM * CHART_WIDTH, ZOOM * HEIGHT), "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(ZOOM * 12)
    low, high = timeline.limits

    def y(value: float) -> float:
        return float(np.interp(value, (low, high), (BOTTOM, TOP)))

    def line(points: list[tuple[float, float]], colour: str, width: int = ZOOM) -> None:
        draw.line([(ZOOM * a, ZOOM * b) for a, b in points], colour, width, joint="curve")

    def text(a: float, b: float, words: str, anchor: str, colour: str = INK) -> None:
        draw.text((ZOOM * a, ZOOM * b), words, colour, font, anchor)

    for level in MaxNLocator(4).tick_values(low, high):
        if low <= level <= high:
            line([(LEFT, y(level)), (RIGHT, y(level))], FAINT)
            text(LEFT - 6, y(level), f"{level:.4g}", "rm")
    line([(LEFT, TOP), (LEFT, BOTTOM), (RIGHT, BOTTOM)], INK)
    text(LEFT, BOTTOM + 6, "step 0", "la")
    text(RIGHT, BOTTOM + 6, str(timeline.steps - 1), "ra")
    text(LEFT, TOP - 10, "learned reward", "ls", LINE)
    for i, (label, colour, _) in enumerate(timeline.events):
        text(LEFT + 110 + 75 * i, TOP - 10, label, "ls", colour)
    empty = image.reduce(ZOOM)

    for _, colour, when in timeline.events:
        for step in when:
            line([(_x(step, timeline), TOP), (_x(step, timeline), BOTTOM)], colour)
    line([(_x(t, timeline), y(r)) for t, r in enumerate(timeline.rewards)], LINE, 5)
    return [empty, image.reduce(ZOOM)]


def _x(step: int, timeline: Timeline) -> float:
    return float(LEFT + (RIGHT - LEFT) * step / max(1, timeline.steps - 1))
