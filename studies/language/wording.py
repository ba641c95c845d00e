"""The words in which a task is told. Nothing here knows more than a participant sees."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from string import Formatter

import numpy as np

from choicegym.envs.arguments import whole_number
from choicegym.support.lists import listing

OPEN, CLOSE = "<<", ">>"
"""Psych-101 puts each choice between these."""

_INSTRUCTIONS = (
    "You will make a series of choices. Each option is named after the key that chooses it. "
    "After a choice you are told how many points you won or lost. You can learn about the options "
    "only from what you are told. Try to end with as many points as you can."
)
_BLANKS = {
    "offer": {"options"},
    "question": {"options"},
    "again": {"options"},
    "forced": {"name"},
    "other": {"name", "amount"},
    **{name: {"amount", "size"} for name in ("won", "lost", "nothing")},
    **{name: {"number"} for name in ("one", "many")},
}


@dataclass(frozen=True)
class Wording:
    """Each phrase of a task's text. docs/language-models.md shows where each one goes.

    Attributes:
        instructions: The opening. By default ours, followed by the task's own `instructions`.
        won, lost, nothing: {amount} has the outcome's sign, and {size} does not.
        question, again: What a model on a server is asked, and asked after a reply with no choice.
        names: The pool from which options are named. No vowels, since "A" and "I" are words.
        unit: The points that an outcome of 1 stands for. By default, the task's `unit`.
        inputs, option_inputs: The columns that are told with each trial, and with each option. By
            default the task's, or `magnitude` if the table has it.
        digits: The significant digits of a number that is not whole.
    """

    instructions: str | None = None
    new_block: str = "A new round begins. Its options are all new."
    offer: str = "{options}? "
    either: str = " or "
    press: str = "You press "
    forced: str = "You must press {name}"
    missed: str = "You do not answer."
    won: str = " and win {amount}."
    lost: str = " and lose {size}."
    nothing: str = " and get {amount}."
    no_feedback: str = "."
    other: str = " {name} would have given {amount}."
    one: str = "{number} point"
    many: str = "{number} points"
    question: str = "Which key do you press? Answer with {options}, and nothing else."
    again: str = "Your whole answer must be one key: {options}."
    names: Sequence[str] = tuple("BCDFGHJKLMNPQRSTVWXZ")
    unit: float | None = None
    inputs: str | Sequence[str] | None = None
    option_inputs: str | Sequence[str] | None = None
    digits: int = 6

    def __post_init__(self) -> None:
        whole_number("digits", self.digits, high=17)
        if self.unit is not None and not 0 < self.unit < math.inf:
            raise ValueError(f"unit must be above 0, not {self.unit!r}.")
        if "{options}" not in self.offer:
            raise ValueError("offer must hold {options}, or nobody is told what they are.")
        object.__setattr__(self, "names", names := tuple(self.names))
        plain = all(isinstance(name, str) and name.isalnum() for name in names)
        if not plain or not 2 <= len({name.casefold() for name in names}) == len(names):
            raise ValueError(
                "names must be two or more different words of letters or digits, not "
                f"{listing(names)}."
            )
        for field in fields(self):
            if isinstance(phrase := getattr(self, field.name), str):
                refuse_marks(phrase, field.name)
        for name, allowed in _BLANKS.items():
            used = {blank for _, blank, *_ in Formatter().parse(getattr(self, name))} - {None}
            if not used <= allowed:
                raise ValueError(
                    f"{name} can hold only {' and '.join(f'{{{x}}}' for x in sorted(allowed))}, "
                    f"and it is {getattr(self, name)!r}."
                )

    def opening(self, about_task: str) -> str:
        if self.instructions is not None:
            return self.instructions
        return f"{_INSTRUCTIONS} {about_task}".rstrip()

    def listed(self, options: Sequence[str]) -> str:
        """As in "K, D or Z"."""
        return self.either.join(filter(None, (", ".join(options[:-1]), options[-1])))

    def offered(
        self, options: Mapping[str, Mapping[str, float]], inputs: Mapping[str, float]
    ) -> str:
        """A trial before its choice: each option's name and inputs, and the trial's own."""
        shown = [f"{name} ({self._inputs(its)})" if its else name for name, its in options.items()]
        before = f"{self._inputs(inputs)}. " if inputs else ""
        return before + self.offer.format(options=self.listed(shown))

    def feedback(self, amount: float | None, others: Mapping[str, float]) -> str:
        """The rest of the line after a choice. `others` are the unchosen outcomes that showed."""
        if amount is None:
            own = self.no_feedback
        else:
            phrase = self.won if amount > 0 else self.lost if amount < 0 else self.nothing
            own = phrase.format(amount=self._amount(amount), size=self._amount(abs(amount)))
        return own + "".join(
            self.other.format(name=name, amount=self._amount(paid)) for name, paid in others.items()
        )

    def _amount(self, value: float) -> str:
        number = _number(value, self.digits)
        return (self.one if number.lstrip("-") == "1" else self.many).format(number=number)

    def _inputs(self, values: Mapping[str, float]) -> str:
        return ", ".join(
            f"{name.replace('_', ' ')} {_number(value, self.digits)}"
            for name, value in values.items()
            if not math.isnan(value)
        )


def read_wording(wording: Wording | None) -> Wording:
    if not isinstance(wording, Wording | None):
        raise ValueError(
            f"wording must be a Wording, as in cg.Wording(instructions=...), not {wording!r:.60}."
        )
    return wording or Wording()


def refuse_marks(text: str, what: str) -> None:
    if OPEN in text or CLOSE in text:
        raise ValueError(f"{OPEN} and {CLOSE} mark choices, so {what} cannot hold them.")


@lru_cache(maxsize=4096)
def _number(value: float, digits: int) -> str:
    # Every digit before the point is kept, so that 1234567 is not told as 1234570.
    digits = max(digits, len(str(int(abs(value)))))
    return np.format_float_positional(value + 0.0, digits, fractional=False, trim="-")
