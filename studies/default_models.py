"""A task's models, for trials that may offer more options than its own design does."""

from choicegym.agents.compiler.tracing import check_offers, trace
from choicegym.agents.model import Model
from choicegym.agents.models.catalogue import get_model
from choicegym.envs.task import Task


def check_suits(model: Model, on_offer: int) -> None:
    """Refuse a model that cannot choose among so many options."""
    check_offers(model, trace(model), on_offer)


def default_models(task: Task, on_offer: int) -> tuple[list[Model], list[str]]:
    """Those that can choose among so many options, and the names of the others.

    If none can, they all stay, so that using one says why.
    """
    models, left_out = [get_model(name) for name in task.models], []
    for model in models:
        try:
            check_suits(model, on_offer)
        except ValueError:
            left_out.append(model.name)
    suited = [model for model in models if model.name not in left_out]
    return (suited, left_out) if suited else (models, [])
