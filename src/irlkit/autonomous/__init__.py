"""Learning without resets: autonomous RL, single-life RL, and their two tasks' tools."""

from irlkit.autonomous.base import AutonomousConfig, task_sac
from irlkit.autonomous.baselines import FBRL, R3L, Naive, VaPRL, VaPRLConfig
from irlkit.autonomous.bonuses import BonusConfig
from irlkit.autonomous.life import LifeConfig
from irlkit.autonomous.life_baselines import FineTune, FineTuneRND, LifeGAIL, LifeGAILConfig
from irlkit.autonomous.medal import MEDAL, MEDALConfig
from irlkit.autonomous.monitor import Deployed, Monitor, deployed
from irlkit.autonomous.qwale import QWALE, QWALEConfig
from irlkit.autonomous.reset_free import ResetFree
from irlkit.autonomous.turns import TurnsConfig
from irlkit.envs.hunting_model import HuntingModel
from irlkit.envs.tabletop import TabletopDemonstrator
from irlkit.tabular.finite_horizon import ExactScore, exact_score

__all__ = [
    "FBRL",
    "MEDAL",
    "QWALE",
    "R3L",
    "AutonomousConfig",
    "BonusConfig",
    "Deployed",
    "ExactScore",
    "FineTune",
    "FineTuneRND",
    "HuntingModel",
    "LifeConfig",
    "LifeGAIL",
    "LifeGAILConfig",
    "MEDALConfig",
    "Monitor",
    "Naive",
    "QWALEConfig",
    "ResetFree",
    "TabletopDemonstrator",
    "TurnsConfig",
    "VaPRL",
    "VaPRLConfig",
    "deployed",
    "exact_score",
    "task_sac",
]
