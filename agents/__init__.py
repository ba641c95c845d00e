"""Models, written once as plain rules, and the agents that play them."""

# They fill `Model.ADDITIONS`, which `model + "trace"` needs.
from choicegym.agents.models import additions as additions
from choicegym.agents.models import diffusion as diffusion
