"""`cg.ServedModel`: a language model on a server, asked for each choice in turn."""

import importlib.util
import json
import os
import sys
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from choicegym.envs.arguments import whole_number
from choicegym.envs.schedules import NONE
from choicegym.fitting.design.stretches import Reset
from choicegym.studies.language.player import Choices, LanguagePlayer, in_parts
from choicegym.studies.language.replies import named_option
from choicegym.studies.language.scripts import Script
from choicegym.studies.language.server import RefusedError, Reply, Server
from choicegym.studies.language.wording import Wording
from choicegym.support.files import PathLike
from choicegym.support.progress import progress

KEY_VARIABLE = "CHOICEGYM_API_KEY"
# A server that counts fewer tokens than this is not counting, and has not cut the text.
SHORTEST_CONTEXT = 256

_Request = tuple[Mapping[str, Any], Mapping[str, Any]]
"""Where in a run it is made, and what is sent."""
_Ask = Callable[[Mapping[str, Any], Mapping[str, Any]], Reply | None]


@dataclass
class _Episode:
    """How far one script has been played."""

    script: Script
    taken: list[int] = field(default_factory=list)
    asked: int = 0
    replies: int = 0
    invalid: int = 0
    last: Reply | None = None


class ServedModel(LanguagePlayer):
    """A model behind any server that speaks OpenAI's chat API.

    Args:
        model: Its name on that server.
        base_url: The server's address, as in "http://127.0.0.1:8000/v1".
        replies: The file that keeps every reply. A run asks only for what it lacks.
        api_key: By default CHOICEGYM_API_KEY from the environment, and never OPENAI_API_KEY.
        concurrency: The most requests that are under way at once.
        request: More settings for each request, such as {"max_tokens": 8}. The temperature is 1
            unless this says otherwise, and a value of None leaves a setting out.
        patience: The run stops if so many replies have come, and none has named an option.
        max_retries, timeout: For the `openai` client, which waits and retries by itself.
        reset: Where learning restarts, as for `fit`.
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str,
        replies: PathLike,
        api_key: str | None = None,
        concurrency: int = 8,
        request: Mapping[str, Any] | None = None,
        patience: int = 40,
        max_retries: int = 6,
        timeout: float = 600.0,
        wording: Wording | None = None,
        reset: Reset | None = None,
    ) -> None:
        super().__init__(model, wording, reset)
        if importlib.util.find_spec("openai") is None:
            raise ValueError(
                "A model on a server needs the openai client. Install choicegym with its `openai` "
                "extra, or `pip install openai`."
            )
        self.concurrency = whole_number("concurrency", concurrency, high=1000)
        self.patience = whole_number("patience", patience, high=10**9)
        self.request = {"temperature": 1, **(request or {})}
        if ours := sorted({"model", "messages", "stream", "n"} & set(self.request)):
            raise ValueError(f"request cannot set {ours[0]}, which choicegym decides.")
        try:
            json.dumps(self.request)
        except TypeError as error:
            raise ValueError(f"request must hold only what JSON can. {error}.") from error
        key = (os.environ.get(KEY_VARIABLE, "") if api_key is None else api_key).strip()
        self._server = Server(
            model, base_url, key, Path(replies), max_retries=max_retries, timeout=timeout
        )

    def _ready(
        self, scripts: list[Script], width: int, seed: int, greedy: bool
    ) -> Callable[[], Choices]:
        chosen = self.request | ({"temperature": 0} if greedy else {})
        settings = {name: value for name, value in chosen.items() if value is not None}
        parts = in_parts(scripts)
        layouts = [scripts, parts] if len(parts) > len(scripts) else [scripts]
        with self._server.opened():
            tests = [_context_test(layout, seed, settings) for layout in layouts]
            # A refusal is not saved, but a later layout's answer shows that there was one.
            asked = [at for at, test in enumerate(tests) if self._server.saved(*test)]
            start = max(asked, default=0)
            resumed = [[_Episode(script) for script in layout] for layout in layouts[start:]]
            for episode in resumed[0]:
                self._play(episode, seed, settings, self._server.saved)
            self._announce(resumed[0], is_tested=bool(asked))
            episodes = resumed[self._first_fitting(tests[start:], len(layouts) > 1)]
        return lambda: self._choose(episodes, seed, settings, len(episodes) > len(scripts))

    def _choose(
        self, episodes: list[_Episode], seed: int, settings: Mapping[str, Any], afresh: bool
    ) -> Choices:
        with self._server.opened():
            self._play_all(episodes, seed, settings)
        invalid = sum(x.invalid for x in episodes) / max(1, sum(x.replies for x in episodes))
        taken = np.array([position for episode in episodes for position in episode.taken])
        return Choices(taken, invalid, afresh)

    def _announce(self, episodes: list[_Episode], *, is_tested: bool) -> None:
        total = sum(len(episode.script.free) for episode in episodes)
        done = sum(episode.asked for episode in episodes)
        # A prompt grows evenly, from the opening to the episode's whole text.
        words = 0.0
        for one in episodes:
            opening = replace(one.script, trials=one.script.trials[:1])
            first, last = (len(_longest(script).split()) for script in (opening, one.script))
            share = one.asked / max(1, len(one.script.free))
            words += (len(one.script.free) - one.asked) * (first + (last - first) * (1 + share) / 2)
        print(
            f"{self.name} at {self._server.address}: {total - done + (not is_tested):,} requests "
            f"to make, and one more for each first reply that names no option. They hold about "
            f"{float(f'{words:.2g}'):,.0f} words in all. {self._server.path} keeps the replies, "
            f"and has those of {done:,} of the {total:,} trials.",
            file=sys.stderr,
            flush=True,
        )

    def _first_fitting(self, tests: list[_Request], has_parts: bool) -> int:
        """Which of these texts is the first that the server takes whole."""
        refusal: RefusedError | None = None
        for place, test in enumerate(tests):
            try:
                read = self._server.ask(*test)["prompt_tokens"]
            except RefusedError as error:
                how, refusal = str(error), error
                continue
            # Each word is a token at least. Some servers cut a long text without saying so.
            if not SHORTEST_CONTEXT <= read < _words(test):
                return place
            how, refusal = f"the server read only {read:,} tokens of {_words(test):,} words.", None
        if refusal and not any(word in how.lower() for word in ("context", "long", "length")):
            raise refusal
        raise self._too_long(how, in_parts=has_parts)

    def _play_all(self, episodes: list[_Episode], seed: int, settings: Mapping[str, Any]) -> None:
        stopping, total = threading.Event(), sum(len(x.script.free) for x in episodes)

        def ask(where: Mapping[str, Any], request: Mapping[str, Any]) -> Reply | None:
            self._refuse_hopeless(episodes)
            return None if stopping.is_set() else self._server.ask(where, request)

        # Leaving the pool waits for the requests under way, so that their replies are saved.
        with (
            ThreadPoolExecutor(self.concurrency) as pool,
            progress(f"Asking {self.name}", total, "trials") as advance,
        ):
            try:
                left = {pool.submit(self._play, one, seed, settings, ask) for one in episodes}
                shown = 0
                while left:
                    ended, left = wait(left, 0.25, FIRST_EXCEPTION)
                    for future in ended:
                        future.result()
                    advance(-shown + (shown := sum(episode.asked for episode in episodes)))
            except KeyboardInterrupt:
                print(f"Stopping. {self._server.how_to_resume}", file=sys.stderr)
                raise
            finally:
                stopping.set()

    def _refuse_hopeless(self, episodes: list[_Episode]) -> None:
        if any(episode.replies > episode.invalid for episode in episodes):
            return
        if (count := sum(episode.invalid for episode in episodes)) >= self.patience:
            last = next(episode.last for episode in episodes if episode.last)
            advice = (
                "The server cut it short, so allow a higher max_tokens in request= (--request)."
                if last["is_cut"]
                else "Try another model or wording, or a higher patience= (--patience)."
            )
            raise ValueError(
                f"None of the first {count:,} replies of {self.name} names an option, so the run "
                f"has stopped. One was {last['reply'][:200]!r}. {advice}"
            )

    def _play(self, episode: _Episode, seed: int, settings: Mapping[str, Any], ask: _Ask) -> None:
        """Go on until the script ends, or `ask` has no reply."""
        script, taken = episode.script, episode.taken
        text, defaults = script.text(taken), script.defaults()
        for number in range(len(taken), len(script.trials)):
            trial, position = script.trials[number], defaults[number]
            text += script.before(number)
            if trial.is_free:
                where = {"seed": seed, "episode": script.participant, "row": script.first + number}
                positions = {name: at for at, name in trial.names.items()}
                options = self.wording.listed(list(positions))
                question = text + self.wording.question.format(options=options)
                messages, failures = [{"role": "user", "content": question}], 0
                while position == NONE and failures < 2:
                    if (reply := ask(where, {**settings, "messages": messages})) is None:
                        return
                    name = named_option(reply["reply"], positions, is_cut=reply["is_cut"])
                    position = NONE if name is None else positions[name]
                    failures, episode.last = failures + (name is None), reply
                    # The reply is not quoted back: it may be empty, or too long for the context.
                    again = self.wording.again.format(options=options)
                    messages = [{"role": "user", "content": f"{question}\n{again}"}]
                episode.asked += 1
                episode.replies += failures + (position != NONE)
                episode.invalid += failures
            taken.append(position)
            text += script.after(number, position)


def _context_test(scripts: list[Script], seed: int, settings: Mapping[str, Any]) -> _Request:
    message = {"role": "user", "content": max(map(_longest, scripts), key=len)}
    return {"seed": seed, "test": "context"}, {**settings, "messages": [message]}


def _words(request: _Request) -> int:
    return len(request[1]["messages"][0]["content"].split())


def _longest(script: Script) -> str:
    """The longest text that the script can lead to, with both questions."""
    wording, last = script.wording, len(script.trials) - 1
    taken = [
        max([NONE, *trial.names], key=lambda position: len(script.after(number, position)))
        for number, trial in enumerate(script.trials[:last])
    ]
    options = wording.listed(list(script.trials[last].names.values()))
    asked = (phrase.format(options=options) for phrase in (wording.question, wording.again))
    return script.text(taken) + script.before(last) + "\n".join(asked)
