"""A model as an agent that plays an environment. It runs the rule's own Python, uncompiled."""

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from choicegym.agents.conditions import find_column, restart_columns
from choicegym.agents.learner import Learner
from choicegym.agents.model import Model
from choicegym.agents.models.catalogue import get_model
from choicegym.agents.offers import Offer
from choicegym.envs.choice_env import read_action
from choicegym.envs.observation import BLOCK_START, TIME_LEFT
from choicegym.envs.sampling import agent_stream
from choicegym.envs.schedules import NONE, positions_taken
from choicegym.envs.tasks.catalogue import Task, task_or_bandit
from choicegym.envs.timed_action import TimedAction
from choicegym.envs.transitions import upcoming_keys
from choicegym.support.arrays import Floats, Seed

Info = Mapping[str, Any] | None


class Agent:
    """Chooses by `act`, and learns by `update`. `make_agent` builds one.

    In a choicegym task the options are the stimuli shown, and learning restarts where `reset`
    says. In place of a task it takes the number of actions of any other environment. The options
    are then the actions, and learning restarts at `reset()`.
    """

    def __init__(
        self,
        model: Model,
        task: Task | int | None,
        parameters: Mapping[str, Any],
        seed: Seed = None,
        *,
        reset: str | Sequence[str] | None = None,
    ) -> None:
        model.check_names(parameters, complete=True)
        self.model, self.parameters = model, dict(parameters)
        self.task = task if isinstance(task, Task) else None
        blocks = self.task.blocks if self.task else {}
        self.restarts = reset or model.reset or "block"
        self._by_block, self._restart_columns = restart_columns(self.restarts, blocks)
        self._by_condition = {
            name: find_column(name, value, blocks)
            for name, value in parameters.items()
            if isinstance(value, Mapping)
        }
        values = {}
        for parameter in model.parameters:
            name = parameter.name
            levels = self._by_condition[name][1] if name in self._by_condition else {}
            given = list(levels.values()) or [parameters[name]]
            parameter.check(given)
            values[name] = float(given[0])

        self._dealt = bool(self.task and self.task.deals_stimuli)
        # A stimulus stands for another option in the next block, so only `info` can link the two.
        self._needs_info = bool(
            self._by_condition or self._restart_columns or (self._dealt and not self._by_block)
        )
        if isinstance(task, Task):
            self._width, count = task.n_positions, task.n_stimuli
            model.check_options(count if self._by_block else len(task.options))
            count = max(count, len(task.options)) if self._dealt else count
        else:
            self._width = count = task or 2
            model.check_options(count)
        self._check_inputs()
        self._learner = Learner(model, values, count)
        # Tracing refuses a rule that keeps memory outside its state, or draws at random.
        reads_unchosen = self._learner.rule.needs_outcomes
        self._reads_unchosen = bool(
            reads_unchosen and self.task and self.task.layout.complete_feedback
        )
        self._rng = agent_stream(seed)
        self.reset()

    @property
    def state(self) -> list[Any]:
        """What the agent holds about each stimulus."""
        return [self._learner.state[slot] for slot in self._slots]

    def reset(self, seed: Seed = None) -> None:
        """Forget everything learned. With a seed, restart the random choices too."""
        if seed is not None:
            self._rng = agent_stream(seed)
        self._learner.restart()
        self._slots = list(range(self._learner.options))
        """The learner's number for each stimulus. Where `info` tells, it is the option's own."""
        self._has_info = False
        self._levels: list[str] = []
        self._unlearned: tuple[Offer, list[int], int, float] | None = None
        """With complete feedback, a trial that waits for the next observation's outcomes."""

    def probabilities(self, observation: Any, info: Info = None) -> Floats:
        """The probability of each action."""
        return np.array(self._probabilities(*self._see(observation, info)))

    def act(self, observation: Any, info: Info = None) -> int:
        """Draw an action. Where the agent needs `info` and has none, it says so.

        A model of response times gives a `TimedAction`, which has the time as its `rt`.
        """
        offer, stimuli = self._see(observation, info)
        reached = list(accumulate(self._probabilities(offer, stimuli)))
        action = bisect_right(reached, self._rng.random() * reached[-1], hi=self._width - 1)
        if self.model.draw_times is None or max(stimuli) == NONE:
            return action
        return TimedAction(action, self._learner.draw_time(offer, action, self._rng))

    def update(self, observation: Any, action: Any, reward: Any, info: Info = None) -> None:
        """Learn from `reward`, earned by `action` on seeing `observation` (and its `info`).

        A model that reads unchosen outcomes learns at the next observation, which shows them.
        """
        position = read_action(action, self._width)
        outcome = math.nan if reward is None else float(reward)
        if math.isinf(outcome):
            raise ValueError(f"The reward must be finite, not {reward}.")
        offer, stimuli = self._see(observation, info)
        self._has_info = False
        if stimuli[position] == NONE:
            position = int(positions_taken(np.array([stimuli]), np.array([position]))[0])
        if stimuli[position] == NONE:
            return
        if self._reads_unchosen:
            self._unlearned = offer, stimuli, position, outcome
        else:
            self._learner.learn(offer, position, outcome)

    def _check_inputs(self) -> None:
        layout = self.task.layout if self.task else None
        lacking = {*self.model.inputs} - {*(layout.inputs if layout else ())}
        lacking |= {*self.model.option_inputs} - {*(layout.option_inputs if layout else ())}
        if lacking:
            raise ValueError(
                f"{self.model.name} reads {' and '.join(sorted(lacking))}, which this task does "
                "not show."
            )

    def _probabilities(self, offer: Offer, stimuli: list[int]) -> list[float]:
        if max(stimuli) == NONE:
            return [1.0] + [0.0] * (self._width - 1)
        logs = self._learner.log_probabilities(offer)
        if self._dealt and self.model.preference and not self._has_info:
            self._require_no_lean(offer)
        return [math.exp(log) for log in logs]

    def _require_no_lean(self, offer: Offer) -> None:
        """A preference takes its pair in the order of their labels. Unknown, it must not matter."""
        learner = self._learner
        first, *others = (slot for slot in offer.options if slot != NONE)
        if not others:
            return
        as_given = learner.logits(offer)
        self._swap_states(first, others[0])
        swapped = [first + others[0] - slot if slot != NONE else NONE for slot in offer.options]
        try:
            reverse = learner.logits(offer._replace(options=swapped))
        finally:
            self._swap_states(first, others[0])
        leads = [
            logits[offer.options.index(first)] - logits[offer.options.index(others[0])]
            for logits in (as_given, reverse)
        ]
        if not math.isclose(*leads, rel_tol=1e-9, abs_tol=1e-9):
            raise ValueError(
                f"{self.model.name}'s preference depends on which option's label sorts first, and "
                "this task's observation hides the labels. Pass the info that came with it: "
                "agent.act(observation, info)."
            )

    def _swap_states(self, one: int, other: int) -> None:
        state = self._learner.state
        state[one], state[other] = state[other], state[one]

    def _see(self, observation: Any, info: Info) -> tuple[Offer, list[int]]:
        """The trial as the learner takes it, and the stimulus at each position."""
        if self.task is None:
            return Offer(range(self._width)), list(range(self._width))
        layout, seen = self.task.layout, np.asarray(observation)
        stimuli = layout.offer(seen)
        if self._unlearned is not None:
            (offer, before, position, outcome), self._unlearned = self._unlearned, None
            shown = layout.last_outcomes(seen)[before].tolist()
            self._learner.learn(offer, position, outcome, shown)
        if max(stimuli) == NONE:
            return Offer(stimuli), stimuli
        if seen[BLOCK_START if self._by_block else TIME_LEFT] == 1:
            self._learner.restart()
        if info is not None:
            self._read_info(self.task, info, stimuli)
        if self._needs_info and not self._has_info:
            raise ValueError(
                "The agent's parameters or restarts depend on what the observation hides, so pass "
                "the info that came with it: agent.act(observation, info)."
            )
        slots = [NONE if stimulus == NONE else self._slots[stimulus] for stimulus in stimuli]
        if not (self.model.inputs or self.model.option_inputs):
            return Offer(slots), stimuli
        inputs, option_inputs = layout.read_inputs(seen), layout.read_option_inputs(seen)
        of_trial = {name: float(inputs[name]) for name in self.model.inputs}
        of_options = {name: option_inputs[name].tolist() for name in self.model.option_inputs}
        return Offer(slots, of_trial, of_options), stimuli

    def _read_info(self, task: Task, info: Mapping[str, Any], stimuli: list[int]) -> None:
        if self._by_condition or self._restart_columns:
            conditions = task.read_conditions(info)
            needed = [
                *(column for column, _ in self._by_condition.values()),
                *self._restart_columns,
            ]
            if absent := [column for column in needed if column not in conditions]:
                raise ValueError(f"info does not say which {absent[0]} the next trial is in.")
            for name, (column, levels) in self._by_condition.items():
                setattr(self._learner.values, name, float(levels[conditions[column]]))
            now = [conditions[column] for column in self._restart_columns]
            if now != self._levels:
                self._learner.restart()
                self._levels = now
        keys = upcoming_keys(self._width)[1:-1] if self._dealt else ()
        if keys and keys[0] in info:
            for stimulus, key in zip(stimuli, keys, strict=True):
                if stimulus != NONE:
                    self._identify(stimulus, int(info[key]))
        self._has_info = True

    def _identify(self, stimulus: int, option: int) -> None:
        if (slot := self._slots[stimulus]) != option:
            self._slots[self._slots.index(option)], self._slots[stimulus] = slot, option
            # Inside a block, what was learned so far belongs to the stimulus.
            if self._by_block:
                self._swap_states(slot, option)

    def __repr__(self) -> str:
        return f"Agent({self.model.name}, {self.parameters})"


def make_agent(
    model: Model | str,
    env: Any,
    parameters: Mapping[str, Any] | None = None,
    *,
    seed: Seed = None,
    reset: str | Sequence[str] | None = None,
    **named: Any,
) -> Agent:
    """An agent for `env`: a choicegym task, or any Gymnasium environment with 2 to 20 actions.

    Give every parameter on its natural scale, by name or in `parameters`: a number, or a number
    for each condition. `reset` says where learning restarts, as in `fit`.
    """
    values = {**({} if parameters is None else parameters), **named}
    return Agent(get_model(model), task_or_bandit(env), values, seed, reset=reset)
