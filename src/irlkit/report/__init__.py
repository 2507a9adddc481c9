"""Figures, videos and the HTML report."""

from irlkit.report.curves import plot_curves
from irlkit.report.page import write_report
from irlkit.report.reconstructions import plot_reconstructions
from irlkit.report.rewards import plot_reward_over_time, plot_saliency
from irlkit.report.video import save_gif

__all__ = [
    "plot_curves",
    "plot_reconstructions",
    "plot_reward_over_time",
    "plot_saliency",
    "save_gif",
    "write_report",
]
