"""`cg.LanguageModel`: a Hugging Face model that plays tasks, and predicts people's choices."""

import importlib.util
import math
import os
import re
from collections.abc import Callable, Sequence
from itertools import accumulate, chain
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax

from choicegym.envs.arguments import whole_number
from choicegym.envs.schedules import NONE
from choicegym.fitting.design.stretches import Reset
from choicegym.studies.language.player import Choices, LanguagePlayer, check_size, in_parts
from choicegym.studies.language.scripts import Script
from choicegym.studies.language.tokens import Tokens
from choicegym.studies.language.transcripts import read_scripts
from choicegym.studies.language.wording import OPEN, Wording
from choicegym.studies.sweeps.sweep import read_seed, seed_for
from choicegym.support.arrays import Floats
from choicegym.support.files import PathLike
from choicegym.support.progress import progress
from choicegym.trials.gaps import check_gaps
from choicegym.trials.index import index_trials


class LanguageModel(LanguagePlayer):
    """It reads the task as plain text, and chooses by the probabilities of the options' tokens.

    Args:
        model: A causal language model's name on Hugging Face, or its folder.
        device: As PyTorch names it, such as "cuda".
        dtype: By default "float32" on a CPU, and elsewhere the model's own.
        batch_size: The episodes that are played at once.
        temperature: Divides the options' log probabilities.
        reset: Where learning restarts, as for `fit`.
        task: The task of the tables that it predicts, as for `transcripts`.
    """

    def __init__(
        self,
        model: PathLike,
        *,
        device: str = "cpu",
        dtype: str | None = None,
        batch_size: int = 8,
        temperature: float = 1.0,
        wording: Wording | None = None,
        reset: Reset | None = None,
        task: Any = None,
    ) -> None:
        super().__init__(os.fspath(model), wording, reset)
        self.batch_size, self.task = whole_number("batch_size", batch_size, high=4096), task
        if not 0 < temperature < math.inf:
            raise ValueError(
                f"temperature must be above 0, not {temperature!r}. For the likeliest option, play "
                "with deterministic=True."
            )
        self.temperature = temperature
        is_path = not isinstance(model, str) or not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", model)
        if is_path and not Path(model).is_dir():
            raise FileNotFoundError(f"There is no folder {self.name}.")
        if not all(map(importlib.util.find_spec, ("torch", "transformers"))):
            raise ValueError(
                "A language model needs PyTorch and transformers. Install choicegym with its "
                "`language` extra, or `pip install torch transformers`."
            )
        from choicegym.studies.language.network import Network

        self._network = Network(self.name, device, dtype)
        self._tokens = Tokens(self._network.tokenizer, self.wording.press + OPEN)

    def fit(self, trials: pd.DataFrame) -> Self:
        """As a predictor it learns nothing from other people."""
        return self

    def probabilities(self, trials: pd.DataFrame, *, seed: int | None = 0) -> Floats:
        """By row and position, each option's probability after that person's earlier trials.

        Each person takes one pass. Missed trials are NaN. `seed` fixes the options' names.
        """
        index = index_trials(trials)
        check_gaps(index)
        check_size(len(index.rows))
        scripts = read_scripts(index, self.task, self.reset, self.wording, read_seed(seed))
        # Of blocks in an unknown order, an "earlier" one might be the person's future.
        whole = list(scripts) if index.order_is_known else in_parts(scripts)
        parts = self._fitting(whole, lambda one: index.position[one.rows].tolist())
        found = (index.offered != NONE) / np.where(index.position == NONE, np.nan, 1)[:, None]
        with progress(f"Predicting with {self.name}", len(found), "trials") as advance:
            for part in parts:
                self._score(part, index.position[part.rows].tolist(), found[part.rows])
                advance(len(part.trials))
        in_rows: Floats = np.empty_like(found)
        in_rows[index.rows] = found
        return in_rows

    def _fitting(
        self, scripts: list[Script], taken: Callable[[Script], list[int]] | None = None
    ) -> list[Script]:
        """The scripts, whole if they all fit the context, and otherwise all in parts."""
        for name in {x for one in scripts for trial in one.trials for x in trial.names.values()}:
            self._tokens.of_name(name)
        context = self._network.context or math.inf

        def length(script: Script) -> int:
            pieces = self._tokens.pieces(script, taken(script)) if taken else ()
            return max(self._tokens.most(script), sum(len(piece) for _, piece in pieces))

        if all(length(script) <= context for script in scripts):
            return scripts
        parts = in_parts(scripts)
        if (longest := max(map(length, parts))) > context:
            how = f"it can take {longest:,} tokens, and the model holds {context:,}."
            raise self._too_long(how, in_parts=len(parts) > len(scripts))
        return parts

    def _score(self, script: Script, taken: Sequence[int], found: Floats) -> None:
        """Fill in the rows of `found` on which a free choice was made."""
        if asked := dict(self._tokens.pieces(script, taken)):
            places = [end - 1 for end in accumulate(map(len, asked.values()))]
            wanted = [self._wanted(script, number) for number in asked]
            answers = self._network.along(list(chain(*asked.values())), places, wanted)
            for number, logs in zip(asked, answers, strict=True):
                found[number, list(script.trials[number].names)] = self._among_options(logs)

    def _ready(
        self, scripts: list[Script], width: int, seed: int, greedy: bool
    ) -> Callable[[], Choices]:
        if not self._network.cache_name:
            raise ValueError(f"{self.name} keeps no key-value cache, so it cannot play.")
        parts = self._fitting(scripts)
        return lambda: self._choose(parts, width, seed, greedy, len(parts) > len(scripts))

    def _choose(
        self, parts: list[Script], width: int, seed: int, greedy: bool, afresh: bool
    ) -> Choices:
        taken = np.array([position for part in parts for position in part.defaults()])
        found = 1.0 * (taken[:, None] == np.arange(width))
        # A number for each trial, so that no choice depends on what shares its batch.
        luck = np.random.default_rng(seed_for(seed, "choices")).random(len(taken))
        on_options = np.full(len(taken), np.nan)

        def choose(part: Script, number: int, logs: Floats) -> None:
            row, positions = part.first + number, list(part.trials[number].names)
            found[row, positions] = odds = self._among_options(logs)
            on_options[row] = np.exp(logs).sum()
            drawn = odds.argmax() if greedy else (odds.cumsum()[:-1] <= luck[row]).sum()
            taken[row] = positions[drawn]

        playing = sorted((x for x in parts if x.free), key=lambda part: -len(part.free))
        size = self.batch_size if self._network.skips_padding else 1
        count, total = math.ceil(len(playing) / size), int((taken == NONE).sum())
        with progress(f"Playing {self.name}", total, "trials") as advance:
            for place in range(count):
                batch = playing[len(playing) * place // count : len(playing) * (place + 1) // count]
                self._play_batch(batch, taken, choose, advance)
                if not place and len(batch) > 1:
                    self._check_batch(batch[-1], taken, found)
        invalid = 1 - float(np.nanmean(on_options)) if total else 0.0
        return Choices(taken, invalid, afresh, found)

    def _play_batch(
        self,
        batch: Sequence[Script],
        taken: Any,
        choose: Callable[[Script, int, Floats], None],
        advance: Callable[[int], None],
    ) -> None:
        """The longest comes first. Those that have ended are given nothing more."""
        memory: dict[str, Any] = {}
        asked = [part.free for part in batch]
        for step in range(len(asked[0])):
            going = [
                (part, numbers[step - 1] if step else None, numbers[step])
                for part, numbers in zip(batch, asked, strict=True)
                if step < len(numbers)
            ]
            pieces = [
                self._tokens.piece(part, taken[part.rows], last, at) for part, last, at in going
            ]
            wanted = [self._wanted(part, number) for part, _, number in going]
            ended: list[list[int]] = [[]] * (len(batch) - len(going))
            answers = self._network.step(memory, pieces + ended, wanted + ended)
            for (part, _, number), logs in zip(going, answers, strict=False):
                choose(part, number, logs)
            advance(len(going))

    def _check_batch(self, part: Script, taken: Any, found: Floats) -> None:
        """No list of architectures is complete, so one episode is computed again on its own."""
        alone = found[part.rows].copy()
        self._score(part, taken[part.rows].tolist(), alone)
        gap = float(abs(alone - found[part.rows]).max())
        if not gap <= max(1e-3, 30 * self._network.precision) / min(1, self.temperature):
            raise ValueError(
                f"In a batch, the probabilities of {self.name} are up to {gap:.2g} from those of "
                "one episode alone. Use batch_size=1."
            )

    def _wanted(self, script: Script, number: int) -> list[int]:
        return [self._tokens.of_name(name) for name in script.trials[number].names.values()]

    def _among_options(self, logs: Floats) -> Floats:
        if not np.isfinite(logs).any() or np.isnan(logs).any():
            raise ValueError(f"{self.name} gave no finite probabilities. Use dtype='float32'.")
        return np.asarray(softmax(logs / self.temperature))
