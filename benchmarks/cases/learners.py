"""Training. A peer gets the same steps, batches, layer sizes and numbers of updates."""

import tempfile
from dataclasses import replace
from functools import partial

from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv

import irlkit as ik
from cases import IMITATION, SB3, Case, inputs, peers
from cases.imitation_peers import Peer
from cases.inputs import CONTINUOUS, DISCRETE, GAME

ONE_STEP = {"horizon": 1, "updates_per_step": 1.0, "batch_size": 256, "n_step": 1}
#: Each method's task, Stable-Baselines3's default sizes, and the steps with those and with ours.
RL = {
    "PPO": (DISCRETE, {"horizon": 2048, "epochs": 10, "minibatch_size": 64}, 2048, 4096),
    "TRPO": (
        DISCRETE,
        {"horizon": 2048, "cg_steps": 15, "fisher_steps": 2048, "value_epochs": 10,
         "minibatch_size": 128},
        2048, 4096,
    ),
    "A2C": (DISCRETE, {"horizon": 5}, 500, 4096),
    "DQN": (
        DISCRETE,
        {"horizon": 4, "updates_per_step": 0.25, "batch_size": 32, "n_step": 1, "double": False,
         "hidden": (64, 64)},
        1000, 2048,
    ),
    "SAC": (CONTINUOUS, ONE_STEP | {"hidden": (256, 256)}, 50, 256),
    "DDPG": (CONTINUOUS, ONE_STEP | {"hidden": (400, 300)}, 50, 256),
}  # fmt: skip
THESIS = ik.PPOConfig.thesis()
SAME_AIRL = replace(ik.AIRLConfig.thesis(), updates=4, update_every=1024, replay_steps=1024)


def training(name, make, num_envs=16, **options):
    def maker(steps):
        env = ik.make_env(name, num_envs, **options)
        return partial(ik.train, make(env), env, steps)

    return maker


def rl(method, name, sizes, num_envs, steps):
    kind = getattr(ik, method)

    def config():
        own = kind(ik.make_env(name, 1)).config
        return replace(
            own, **sizes, **({"warmup_steps": 0} if hasattr(own, "warmup_steps") else {})
        )

    def peer(steps):
        env = make_vec_env(name, num_envs, seed=0)
        return partial(peers.learner(method, env, config()).learn, steps)

    ours = training(name, lambda env: kind(env, config()), num_envs)
    label = f"{method}, the peer's sizes" if sizes else method
    return Case(label, steps, "steps", ours, peer, SB3, float32=method in ("SAC", "DDPG"))


def imitation(method, name, steps, config, make=None):
    make = make or getattr(ik, method)

    def peer(steps):
        trainer = Peer(name, 16, inputs.demos(name), tempfile.mkdtemp(dir="."))
        return getattr(trainer, method.lower())(config, steps)

    ours = training(name, lambda env: make(env, inputs.demos(name), config))
    return Case(method, steps, "updates" if method == "BC" else "steps", ours, peer, IMITATION)


def alone(method, steps):
    make = getattr(ik, method)
    ours = training(CONTINUOUS, lambda env: make(env, inputs.demos(CONTINUOUS)))
    return Case(method, steps, "steps", ours)


def dagger(env, demos, config):
    # On both sides the expert is an untrained network of the learner's size.
    return ik.DAgger(env, None, config, expert=ik.PPO(env).policy)


def sqil(env, demos, config):
    return ik.SQIL(env, demos, learner=ik.DQN(env, config))


def preferences(env, demos, config):
    return ik.Preferences(
        env, None, config, judge=lambda clips: [clip.observations[:, 0].sum() for clip in clips]
    )


def without_resets(kind, num_envs):
    def maker(steps):
        script, name = ik.autonomous.TabletopDemonstrator(), "irlkit/Tabletop-v0"
        env = ik.make_env(name, num_envs, resets=False, terminate=False, max_episode_steps=-1)
        learner = kind(env, ik.collect_demos(script, ik.make_env(name, 10), 10))
        # Past the random steps, which take no updates.
        ik.train(learner, env, 1024)
        return partial(ik.train, learner, env, learner.steps + steps)

    return Case(kind.__name__, 256, "steps", maker)


def peer_pixel_airl(steps):
    env = peers.atari(GAME, 8)
    trainer = peers.pixel_airl(env, inputs.demos(GAME), SAME_AIRL, peers.ppo(env, THESIS))
    return partial(trainer.train, steps)


def pixels():
    def default_airl(env):
        # The stages before the adversarial game take a fixed time, which the race counts.
        ranking = ik.RankingConfig(pool_steps=256, clone_updates=1, pretrain_updates=1)
        return ik.AIRL(env, inputs.demos(GAME), ik.AIRLConfig(ranking=ranking), inputs.vqvae())

    same = {"float32": True, "parallel": True}
    yield Case(
        "PPO on pixels, the thesis's sizes", 1024, "steps",
        training(GAME, lambda env: ik.PPO(env, THESIS), 8),
        lambda steps: partial(peers.ppo(peers.atari(GAME, 8), THESIS).learn, steps), SB3, **same,
    )  # fmt: skip
    forks = {"vec_env_cls": SubprocVecEnv, "vec_env_kwargs": {"start_method": "fork"}}
    yield Case(
        "that, with the peer's games in subprocesses", 1024, "steps",
        training(GAME, lambda env: ik.PPO(env, THESIS), 8),
        lambda steps: partial(peers.ppo(peers.atari(GAME, 8, **forks), THESIS).learn, steps), SB3,
        parallel=True,
    )  # fmt: skip
    yield Case(
        "AIRL on pixels, the thesis's sizes", 1024, "steps",
        training(GAME, lambda env: ik.AIRL(env, inputs.demos(GAME), SAME_AIRL), 8),
        peer_pixel_airl, IMITATION, **same,
    )  # fmt: skip
    yield Case("PPO on pixels", 1024, "steps", training(GAME, ik.PPO), parallel=True)
    yield Case("AIRL on pixels", 1024, "steps", training(GAME, default_airl), parallel=True)


def cases():
    yield from pixels()
    for method, (name, sizes, theirs, ours) in RL.items():
        yield rl(method, name, {}, 16, ours)
        yield rl(method, name, sizes, 1, theirs)
    yield Case("REINFORCE", 4096, "steps", training(DISCRETE, ik.REINFORCE))

    ppo = ik.PPOConfig(64, 8, 256, 2e-3, gamma=0.99, entropy=0.003)
    dqn = ik.DQNConfig(16, 1 / 8, 128, warmup_steps=0, hidden=(128, 128), n_step=1, double=False)
    adversarial = {"ppo": ppo, "updates": 8, "update_every": 1024}
    judged = ik.PreferencesConfig(
        ppo, queries=128, first_share=0.2, pretrain_updates=8, update_every=4096, batch_size=32
    )
    yield imitation("BC", CONTINUOUS, 100, ik.BCConfig())
    yield imitation("DAgger", CONTINUOUS, 3200, ik.DAggerConfig(horizon=inputs.LENGTH), dagger)
    yield imitation("SQIL", DISCRETE, 2048, dqn, sqil)
    yield imitation("GAIL", CONTINUOUS, 4096, ik.GAILConfig(**adversarial))
    yield imitation("AIRL", CONTINUOUS, 4096, ik.AIRLConfig(**adversarial, ranking=None))
    yield imitation("Density", CONTINUOUS, 2048, ik.DensityConfig(ppo))
    yield imitation("Preferences", CONTINUOUS, 8192, judged, preferences)
    yield alone("GCL", 4096)
    yield alone("GANGCL", 4096)
    yield without_resets(ik.MEDAL, 4)
    yield without_resets(ik.QWALE, 1)
