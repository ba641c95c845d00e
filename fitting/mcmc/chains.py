"""Runs chains of nutpie's NUTS on the compiled density, outside the GIL."""

import contextlib
import dataclasses
import importlib
import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from choicegym.fitting.mcmc.density import density_callback, draw_callback
from choicegym.fitting.mcmc.density_arrays import Arrays, table_of
from choicegym.support.arrays import Floats
from choicegym.support.threads import thread_count

with warnings.catch_warnings():
    # ArviZ 0.23, which nutpie imports, announces its next version.
    warnings.simplefilter("ignore", FutureWarning)
    # It then stamps the day through one temporary file, so of jobs that start together all but
    # one can fail. Their second import finds the winner's stamp.
    with contextlib.suppress(OSError):
        importlib.import_module("nutpie")
    import nutpie
    from nutpie.compile_pymc import CompiledPyMCModel

STATISTICS = ("diverging", "energy", "n_steps", "step_size", "logp")
SECONDS_BETWEEN_LOOKS = 0.2


class Run:
    """One stretch of one chain: warm-up from `start`, then `draws` draws."""

    def __init__(
        self,
        shared: Arrays,
        start: Floats,
        warmup: int,
        draws: int,
        target_accept: float,
        seed: int,
    ) -> None:
        size, units = len(shared.free), shared.units
        self.arrays = shared._replace(
            written=np.array([-warmup], np.int64),
            position=start.copy(),
            kept_coefficients=np.empty((draws, len(shared.targets))),
            kept_factors=np.empty((draws, size, size)),
            kept_effects=np.empty((draws, size, units), np.float32),
            guessing_totals=np.zeros(units),
            twin_picks=np.random.default_rng(seed).random((draws, shared.twin_picks.shape[1])),
        )
        self.start, self.warmup, self.draws = start, warmup, draws
        self.target_accept, self.seed = target_accept, seed
        self.statistics: dict[str, Floats] = {}
        self.diverged, self._looked = False, 0.0

    @property
    def done(self) -> int:
        return int(self.arrays.written[0]) + self.warmup

    def launch(self) -> Any:
        # nutpie's wrapper for PyMC is its one way in for C callbacks. It needs no PyMC.
        unused = dict.fromkeys(field.name for field in dataclasses.fields(CompiledPyMCModel))
        needed = {
            "compiled_logp_func": density_callback,
            "compiled_expand_func": draw_callback,
            "initial_point_func": lambda seed: self.start.copy(),
            "user_data": table_of(self.arrays),
            "shared_data": self.arrays._asdict(),
            "n_expanded": 1,
            "shape_info": (["number"], None, [()]),
            "_n_dim": len(self.start),
        }
        return nutpie.sample(
            CompiledPyMCModel(**unused | needed),
            draws=self.draws,
            tune=self.warmup,
            chains=1,
            cores=1,
            seed=self.seed,
            target_accept=self.target_accept,
            progress_bar=False,
            blocking=False,
            return_raw_trace=True,
        )

    def collect(self, sampler: Any) -> bool:
        """Wait a moment for the sampler, and take its statistics if it has finished."""
        try:
            (numbers,), (statistics,) = sampler.wait(timeout=0.003).get_arrow_trace()
        except TimeoutError:
            self._look_for_divergences(sampler)
            return False
        except RuntimeError as error:
            raise ValueError(
                "The sampler could not start, most likely because the rule's gradient is not "
                "finite, as that of a logarithm or a division at 0."
            ) from error
        if numbers.column("number").to_numpy().tolist() != list(range(-self.warmup, self.draws)):
            raise RuntimeError("The sampler returned other draws than it was asked for.")
        for name in STATISTICS:
            self.statistics[name] = np.array(statistics.column(name).to_pylist()[self.warmup :])
        self.diverged = bool(self.statistics["diverging"].any())
        return True

    def _look_for_divergences(self, sampler: Any) -> None:
        if self.done > self.warmup and time.monotonic() > self._looked + SECONDS_BETWEEN_LOOKS:
            for so_far in sampler.inspect().get_arrow_trace()[1]:
                self.diverged |= any(so_far.column("diverging").to_pylist()[self.warmup :])
            self._looked = time.monotonic()


def run_all(
    runs: Sequence[Run], advance: Callable[[int], None], teams: Sequence[Sequence[Run]] = ()
) -> None:
    """The runs of each of the `teams` are all given up as soon as one of them diverges."""
    waiting, running, reported = list(runs), dict[Run, Any](), 0
    try:
        while waiting or running:
            while waiting and len(running) < thread_count():
                run = waiting.pop(0)
                running[run] = run.launch()
            for run in list(running):
                if run.collect(running[run]):
                    del running[run]
            for team in teams:
                if any(run.diverged for run in team):
                    waiting = [run for run in waiting if run not in team]
                    for run in running.keys() & team:
                        running.pop(run).cancel()
            done = sum(run.done for run in runs)
            advance(done - reported)
            reported = done
    finally:
        for sampler in running.values():
            sampler.cancel()
