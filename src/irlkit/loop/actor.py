"""Plays a learner in an environment, and can bring that environment back after a crash."""

import warnings
from collections import deque

import numpy as np

from irlkit.core.hardware import threads
from irlkit.core.protocols import Learner
from irlkit.core.transitions import Transitions
from irlkit.core.types import Array, Json, VectorEnv
from irlkit.loop.recorder import Recorder
from irlkit.loop.stepper import Step, Stepper
from irlkit.storage.files import fingerprint

#: Emulators restart this often, which bounds the replay that resuming needs.
RESTART_EVERY = 2**18


class Actor:
    """Collects rollouts.

    An environment's state is the seed of its last reset and the actions since, which ``restore``
    replays. That needs nothing of the environment except that it is deterministic given its seed.
    """

    def __init__(self, env: VectorEnv, learner: Learner, log_actions: bool) -> None:
        self.env, self.learner, self.log_actions = env, learner, log_actions
        self.made: Json = env.metadata.get("irlkit", {})
        self.staggers = self.made.get("staggers", False)
        #: True returns of the latest episodes: for the log, never for the learner.
        self.returns: deque[float] = deque(maxlen=max(20, env.num_envs))
        self.episodes = 0
        self.stepper: Stepper | None = None

    def rollout(self, horizon: int) -> Transitions:
        """Take ``horizon`` steps in each environment."""
        learner = self.learner
        brief = getattr(learner, "brief_episodes", 0) if self.staggers else 0
        if not self.stepper or brief != self.brief or self._overdue:
            self._restart(learner.steps, brief)
        assert self.stepper
        recorder = Recorder(learner.task.layout, self.stepper.obs)
        with threads(1):
            for _ in range(horizon):
                actions, extras = learner.act(self.stepper.obs)
                step = self._step(actions)
                recorder.add(actions, extras, step, self.stepper.obs)
        return recorder.finish()

    @property
    def _overdue(self) -> bool:
        return bool(self.staggers and self.learner.steps - self.started >= RESTART_EVERY)

    def _restart(self, started: int, brief: int) -> None:
        entropy = [self.learner.seed, self.made.get("seed", 0), started]
        seed = int(np.random.SeedSequence(entropy).generate_state(1)[0] >> 2)
        options = {"stagger": True, "brief": brief} if self.staggers else None
        self.stepper = Stepper(self.env, seed, options)
        self.started: int = started
        self.brief: int = brief
        self.log: list[Array] = []
        self.running = np.zeros(self.env.num_envs)
        # The return of an episode that is staggered or brief would mislead.
        self.whole = np.full(self.env.num_envs, not self.staggers)

    def _step(self, actions: Array) -> Step:
        assert self.stepper
        if self.log_actions:
            self.log.append(actions[None].copy())
        step = self.stepper.step(actions)
        np.add(self.running, step.rewards, out=self.running, where=step.real)
        if np.count_nonzero(done := step.terminated | step.truncated):
            ended = self.running[done & (self.whole | step.terminated)]
            self.returns.extend(ended.tolist())
            self.episodes += len(ended)
            self.running[done], self.whole[done] = 0, True
            self.whole[1::2] &= not self.brief
        return step

    def state_dict(self) -> Json:
        """What :meth:`restore` needs."""
        state: Json = {"returns": list(self.returns), "episodes": self.episodes}
        if self.stepper and self.log:
            self.log = [np.concatenate(self.log)]
            check = fingerprint(self.stepper.obs)
            state["env"] = {"started": self.started, "actions": self.log[0], "check": check}
            state["env"]["brief"] = self.brief
        return state

    def restore(self, state: Json) -> None:
        """Replay the environment to where it was, or warn and start new episodes."""
        if saved := state.get("env"):
            self._restart(saved["started"], saved.get("brief", 0))
            assert self.stepper
            for actions in saved["actions"]:
                self._step(actions)
            if fingerprint(self.stepper.obs) != saved["check"]:
                self.stepper = None
                warnings.warn(
                    "The environment did not repeat itself from the same seed and actions. The "
                    "run resumes with new episodes, so it will differ from an unbroken run.",
                    stacklevel=2,
                )
        self.returns.clear()
        self.returns.extend(state["returns"])
        self.episodes = state["episodes"]
