"""Each method's name in an experiment, with its class and its config's."""

from typing import Any

from irlkit.imitation.bc import BC, BCConfig
from irlkit.imitation.dagger import DAgger, DAggerConfig
from irlkit.imitation.sqil import SQIL, SQILConfig
from irlkit.irl.airl import AIRL, AIRLConfig
from irlkit.irl.density import Density, DensityConfig
from irlkit.irl.gail import GAIL, GAILConfig
from irlkit.irl.gan_gcl import GANGCL, GANGCLConfig
from irlkit.irl.gcl import GCL, GCLConfig
from irlkit.irl.preferences import Preferences, PreferencesConfig
from irlkit.rl.a2c import A2C, A2CConfig
from irlkit.rl.ddpg import DDPG, DDPGConfig
from irlkit.rl.dqn import DQN, DQNConfig
from irlkit.rl.ppo import PPO, PPOConfig
from irlkit.rl.reinforce import REINFORCE, REINFORCEConfig
from irlkit.rl.sac import SAC, SACConfig
from irlkit.rl.trpo import TRPO, TRPOConfig

#: These maximise a reward, and so can also be another method's learner.
RL_METHODS: dict[str, tuple[type[Any], type[Any]]] = {
    "ppo": (PPO, PPOConfig),
    "trpo": (TRPO, TRPOConfig),
    "a2c": (A2C, A2CConfig),
    "reinforce": (REINFORCE, REINFORCEConfig),
    "dqn": (DQN, DQNConfig),
    "sac": (SAC, SACConfig),
    "ddpg": (DDPG, DDPGConfig),
}
METHODS: dict[str, tuple[type[Any], type[Any]]] = {
    "airl": (AIRL, AIRLConfig),
    "gail": (GAIL, GAILConfig),
    "gcl": (GCL, GCLConfig),
    "gangcl": (GANGCL, GANGCLConfig),
    "density": (Density, DensityConfig),
    "preferences": (Preferences, PreferencesConfig),
    "bc": (BC, BCConfig),
    "dagger": (DAgger, DAggerConfig),
    "sqil": (SQIL, SQILConfig),
    **RL_METHODS,
}
