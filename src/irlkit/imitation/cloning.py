"""What BC and DAgger share: a policy that is fitted to labelled steps."""

from dataclasses import dataclass
from typing import Any, Literal

from irlkit.core.config import check
from irlkit.core.hardware import seeded
from irlkit.core.task import Task
from irlkit.core.transitions import Transitions
from irlkit.core.types import Array
from irlkit.functional.returns import Schedule
from irlkit.nets.actor import ActorCritic, Architecture
from irlkit.nets.optimizer import Optimizer
from irlkit.nets.torsos import Cnn


@dataclass(frozen=True)
class CloningConfig:
    """Settings that BC and DAgger share. Fields left at None are chosen from the spaces."""

    batch_size: int = 256
    learning_rate: float = 3e-3
    lr_schedule: Schedule = "linear"
    optimizer: Literal["adam", "muon"] | None = None
    weight_decay: float = 0.1
    cnn: Cnn = "small"
    hidden: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        check(self, positive="batch_size learning_rate")


def cloning_defaults(task: Task) -> dict[str, Any]:
    """Values for the unset fields of :class:`CloningConfig`."""
    if task.pixels:
        return {"optimizer": "muon", "hidden": ()}
    return {"optimizer": "adam", "hidden": (64, 64)}


def new_clone(task: Task, config: Any, seed: int) -> tuple[ActorCritic, Optimizer]:
    """An untrained policy, and its optimiser."""
    with seeded(seed):
        net = ActorCritic(task, Architecture(config.cnn, config.hidden))
    muon = net.hidden_matrices() if config.optimizer == "muon" else ()
    return net, Optimizer(
        net.parameters(), config.learning_rate, weight_decay=config.weight_decay, muon=muon
    )


def clone_step(
    net: ActorCritic, optimizer: Optimizer, data: Transitions, rows: Array, lr_decay: float
) -> float:
    """Take one step on −E[log π(a|s)] over the chosen rows, and return that loss."""
    optimizer.minimise(loss := net.cloning_loss(data, rows), lr_decay)
    return loss.item()
