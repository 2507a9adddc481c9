"""AIRL and GAIL over SAC on MuJoCo, and a new SAC on AIRL's frozen reward. One seed a cell.

pip install ".[mujoco]"
python benchmarks/mujoco_scores.py [--only 'Hopper*/AIRL']

PPO trains each demonstrator, which records 20 episodes. A return is the last policy's mean over 32
episodes, and a score is 0 for random play and 1 for the demonstrator. Runs resume from --work.
"""

import json
import time
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

import torch
import tyro

import irlkit as ik

HOPPER, CHEETAH = "Hopper-v5", "HalfCheetah-v5"
DEMO_SEED, EVAL_SEED, RETRAIN_SEED = 10_000, 20_000, 30_000
PPO = {"horizon": 128, "learning_rate": 1e-3, "entropy": 0.0}
#: Settings, and the budgets that PPO is given in turn. Each restarts the decay of its rate.
DEMONSTRATORS = {
    HOPPER: (ik.PPOConfig(**PPO), (600_000, 1_200_000)),
    CHEETAH: (ik.PPOConfig(**PPO, gamma=0.98, gae_lambda=0.9), (800_000,)),
}
RETRAIN_STEPS = 100_000
METHODS = {
    "GAIL": (ik.GAIL, ik.GAILConfig),
    "AIRL": (ik.AIRL, partial(ik.AIRLConfig, ranking=None)),
}
SMOOTH = {
    "state_only": False, "gradient_penalty": 0.3, "ceiling": 1.0, "learning_rate": 1e-3,
    "replay_steps": 20_000,
}  # fmt: skip
#: Each cell's steps, seed, SAC's n_step, and the discriminator's settings.
CELLS = {
    (HOPPER, "GAIL"): (300_000, 1, 3, SMOOTH),
    (HOPPER, "AIRL"): (300_000, 1, 3, SMOOTH),
    (CHEETAH, "GAIL"): (200_000, 1, 3, SMOOTH),
    (CHEETAH, "AIRL"): (200_000, 0, 1, {"replay_steps": 1_000_000}),
}


def new_sac(env, n_step, seed):
    config = ik.SACConfig(updates_per_step=0.25, gamma=0.97, n_step=n_step, lr_schedule="linear")
    return ik.SAC(env, config, seed)


def mean_return(policy, name):
    return ik.evaluate(policy, ik.make_env(name, 32, EVAL_SEED), 32).mean


def demonstrator(name, work):
    config, budgets = DEMONSTRATORS[name]
    env = ik.make_env(name, seed=DEMO_SEED)
    ppo = ik.PPO(env, config, DEMO_SEED)
    for steps in budgets:
        ik.train(ppo, env, steps, run_dir=work / f"{name}-demonstrator")
    return ppo.policy


def cells(name, work, only):
    wanted = [m for m in (*METHODS, "retrained") if fnmatchcase(f"{name}/{m}", only)]
    if not wanted:
        return
    expert, space = demonstrator(name, work), ik.make_env(name, 32).action_space
    demos = ik.collect_demos(expert, ik.make_env(name, 20, DEMO_SEED), 20)
    space.seed(0)
    low, high = mean_return(lambda obs: space.sample(), name), mean_return(expert, name)

    def cell(method, steps, mean, **more):
        score = round((mean - low) / (high - low), 3)
        return {"method": method, "env": name, "steps": steps, "return": round(mean, 1),
                "score": score, **more}  # fmt: skip

    yield cell("random", 0, low)
    yield cell("demonstrator", DEMONSTRATORS[name][1][-1], high)
    for method in wanted:
        steps, seed, n_step, settings = CELLS[name, method.replace("retrained", "AIRL")]
        env, reward = ik.make_env(name, seed=seed), None
        start = time.process_time()
        if method == "retrained":
            reward, steps = ik.load(work / f"{name}-AIRL/reward"), RETRAIN_STEPS
            learner = new_sac(env, n_step, RETRAIN_SEED)
        else:
            (kind, config), sac = METHODS[method], new_sac(env, n_step, seed)
            # SAC also replays the demonstrations, with the learned reward. Nothing is cloned.
            sac.remember(demos.transitions())
            learner = kind(env, demos, config(reward_clip=5.0, **settings), learner=sac, seed=seed)
        ik.train(learner, env, steps, reward, work / f"{name}-{method}", checkpoint_seconds=300)
        seconds = round(time.process_time() - start)
        yield cell(method, steps, mean_return(learner.policy, name), seconds=seconds)


def main(
    only: str = "*",
    work: Path = Path("runs/mujoco"),
    out: Path = Path("benchmarks/results/mujoco_scores.json"),
):
    """Cells whose ENV/METHOD matches `only` are measured, and replace those in `out`."""
    torch.set_num_threads(1)
    saved = json.loads(out.read_text()) if out.exists() else []
    table = {(row["env"], row["method"]): row for row in saved}
    for name in DEMONSTRATORS:
        for row in cells(name, work, only):
            print(row, flush=True)
            table[name, row["method"]] = row
            out.write_text("[\n" + ",\n".join(map(json.dumps, table.values())) + "\n]\n")


if __name__ == "__main__":
    tyro.cli(main)
