"""Judging a reward: retraining on it, distances to others, and what it responds to."""

from irlkit.evaluation.distances import epic, starc
from irlkit.evaluation.occlusion import saliency
from irlkit.evaluation.retraining import Retraining, constant_reward, retrain, untrained_reward
from irlkit.evaluation.scores import (
    Correlation,
    Score,
    action_shares,
    normalised_score,
    return_correlation,
)
from irlkit.evaluation.scoring import step_rewards

__all__ = [
    "Correlation",
    "Retraining",
    "Score",
    "action_shares",
    "constant_reward",
    "epic",
    "normalised_score",
    "retrain",
    "return_correlation",
    "saliency",
    "starc",
    "step_rewards",
    "untrained_reward",
]
