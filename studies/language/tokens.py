"""A script as tokens, a piece at a time: each piece ends where an option's name comes next."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

from choicegym.envs.schedules import NONE
from choicegym.studies.language.scripts import Script
from choicegym.studies.language.wording import CLOSE


class Tokens:
    """The pieces join into just the tokens of the whole text, since each is cut inside a cue."""

    def __init__(self, tokenizer: Any, cue: str) -> None:
        self._tokenizer, self._cue = tokenizer, cue
        self._encode = lru_cache(maxsize=2**16)(self._encoded)
        first = tokenizer.encode("a", verbose=False)[0]
        self._start = [first] if first == tokenizer.bos_token_id else []

    def of_name(self, name: str) -> int:
        tokens = self._after_cue(f"{self._cue}{name}{CLOSE}")
        if self._tokenizer.decode(tokens[:1]).strip() != name:
            raise ValueError(
                f"This model has no single token for the option name {name!r}, so it gives that "
                "name no probability. Pass wording=cg.Wording(names=...) with short names, as "
                "many as there are options."
            )
        return tokens[0]

    def piece(
        self, script: Script, taken: Sequence[int], last: int | None, up_to: int
    ) -> list[int]:
        """The tokens from trial `last`'s choice, or from the start, to trial `up_to`'s."""
        return self._from(script, taken[last or 0 : up_to], last, up_to)

    def pieces(self, script: Script, taken: Sequence[int]) -> Iterator[tuple[int, list[int]]]:
        """Each free choice that was made, and the tokens that lead from the last one to it."""
        asked = [number for number in script.free if taken[number] != NONE]
        for last, number in zip([None, *asked], asked, strict=False):
            yield number, self.piece(script, taken, last, number)

    def most(self, script: Script) -> int:
        """The most tokens that the script can take, whatever is chosen."""
        free, taken = script.free, script.defaults()
        total = len(self.piece(script, taken, None, free[0])) if free else 0
        for last, number in pairwise(free):
            total += max(
                len(self._from(script, [position, *taken[last + 1 : number]], last, number))
                for position in script.trials[last].names
            )
        return total

    def _from(
        self, script: Script, taken: Sequence[int], last: int | None, up_to: int
    ) -> list[int]:
        text = script.text(taken, last or 0) + script.before(up_to) + self._cue
        if last is None:
            return self._start + self._encode(text)
        return self._after_cue(text.removeprefix(script.before(last)))

    def _after_cue(self, text: str) -> list[int]:
        cue, tokens = self._encode(self._cue), self._encode(text)
        if tokens[: len(cue)] != cue:
            raise ValueError(
                f"This model's tokens join {self._cue!r} to the name after it, so the name has no "
                "probability of its own. End the wording's `press` with a space, or change names."
            )
        return tokens[len(cue) :]

    def _encoded(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False, verbose=False))
