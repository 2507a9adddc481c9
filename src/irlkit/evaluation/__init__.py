"""Judging a reward: retraining on it, distances to others, and what it responds to."""

from irlkit.evaluation.occlusion import saliency
from irlkit.evaluation.retraining import Retraining, constant_reward, retrain, untrained_reward
from irlkit.evaluation.scoring import step_rewards

__all__ = [
    "Retraining",
    "constant_reward",
    "retrain",
    "saliency",
    "step_rewards",
    "untrained_reward",
]
