"""Models, written once as plain rules, and the agents that play them."""

# It fills `Model.ADDITIONS`, which `model + "trace"` needs.
from choicegym.agents.models import additions as additions
