"""`cg.benchmark`: how well agents do on a task, how human they are, and where they differ."""

import copy
import inspect
import math
import zlib
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd

from choicegym.agents.agent import Agent
from choicegym.agents.model import Model
from choicegym.agents.models.catalogue import get_model
from choicegym.agents.reference.base import ReferenceAgent
from choicegym.agents.reference.catalogue import REFERENCE_AGENTS
from choicegym.analysis.grouping import DERIVED, By, names_in
from choicegym.analysis.roles import Roles
from choicegym.envs.arguments import whole_number
from choicegym.envs.schedules import NONE
from choicegym.envs.tasks.catalogue import TASKS, Task, as_task, named_task
from choicegym.fitting.design.stretches import Reset
from choicegym.fitting.likelihood.restarts import learners_reset
from choicegym.fitting.results.result import Fit
from choicegym.studies.benchmarks import published as papers
from choicegym.studies.benchmarks.data import leaderboard
from choicegym.studies.benchmarks.distance import by_feature, describe, distances, features
from choicegym.studies.benchmarks.dynamics import dynamics
from choicegym.studies.benchmarks.language import remarks
from choicegym.studies.benchmarks.likelihoods import likelihoods
from choicegym.studies.benchmarks.parameters import fit_and_check, fit_each, parameter_table
from choicegym.studies.benchmarks.players import Arena, is_playable, reset_of
from choicegym.studies.benchmarks.result import Benchmark
from choicegym.studies.benchmarks.scores import (
    FEWEST_HUMANS,
    HUMANS,
    human_norms,
    keys_of,
    place_measures,
    profile,
)
from choicegym.studies.default_models import check_suits, default_models
from choicegym.studies.language.player import FEW_EPISODES, LanguagePlayer, LanguageRun
from choicegym.studies.prediction.contenders import is_network_name
from choicegym.studies.prediction.gru import GRU
from choicegym.studies.reports.parts import is_simulated
from choicegym.support.progress import progress
from choicegym.trials.index import TrialIndex, index_trials
from choicegym.trials.replay import Replay, replay

EPISODES = 200
# An agent is fitted on its first episodes, enough to reach both of these.
FITTED_EPISODES, FITTED_TRIALS = 24, 10_000
MOST_TRIALS = 5_000_000
_CHANGING = (
    gym.ObservationWrapper,
    gym.ActionWrapper,
    gym.vector.VectorObservationWrapper,
    gym.vector.VectorActionWrapper,
)


def benchmark(
    agents: Any = (),
    task: Any = None,
    *,
    humans: pd.DataFrame | None = None,
    references: bool = True,
    episodes: int | None = None,
    model: Model | str | None = "default",
    reset: Reset | None = None,
    by: By = None,
    deterministic: bool = False,
    payoffs: Any = None,
    payoffs_by: By = None,
    roles: Roles = None,
    win_above: float | None = None,
    seed: int = 0,
) -> Benchmark:
    """Play agents on the same episodes, and compare them with humans.

    agents: one, a list, or a mapping from names. Each is one of our agents, models or fits, or a
        name of one; a Stable-Baselines3 policy; an object or class with `act(observation)` and
        `update(observation, action, reward)`; a function from observation to action; a `GRU`;
        or a `LanguageModel` or `ServedModel`.
        An object with `batched = True` and `reset(episodes)` plays all the episodes at once.
    task: "risk", "reversal", a `Task` or an environment. By default, that of `humans` or of our
        agents.
    humans: a trial table, whose schedules the agents then play. By default, the published figures.
    references: whether to add the reference agents.
    episodes: for each agent: by default 200, and 20 for a language model. With `humans`, rounded
        up so that each is replayed equally often.
    model: fitted to every player; by default the last of the task's `models`. None fits nothing.
    reset: where learning restarts in those fits, as for `fit`.
    by: the conditions to measure in; by default the task's first.
    deterministic: a Stable-Baselines3 policy or language model takes its likeliest action.
    payoffs, payoffs_by: where outcomes that the humans did not see come from; see `replay`.
    roles, win_above: as for `measures`.
    """
    own, notes = _named(agents), list[str]()
    seed = whole_number("seed", seed, 0, 2**63)
    counts = [EPISODES, FEW_EPISODES] if episodes is None else [episodes] * 2
    count, few = (whole_number("episodes", n, 2) for n in counts)
    if not own and not references:
        raise ValueError("There is no agent to benchmark.")

    def stream(purpose: str) -> np.random.Generator:
        # Keyed by name, so that adding an agent changes no other's result.
        return np.random.default_rng([seed, zlib.crc32(purpose.encode())])

    design, replayed = _design(task, own, humans), None
    if humans is not None:
        by_payoffs = names_in(payoffs_by) or None
        replayed = replay(humans, task=design, payoffs=payoffs, by=by_payoffs, seed=seed)
        design, people = replayed.task, len(replayed.participants)
        count, few = (people * math.ceil(n / people) for n in (count, few))
    elif design is None:
        raise ValueError("Name the task: 'risk', 'reversal' or a Task. Or give humans=.")
    elif payoffs is not None or payoffs_by is not None:
        raise ValueError("payoffs= is for replaying humans' trials, so it needs humans=.")
    if count * design.n_trials > MOST_TRIALS:
        raise ValueError(
            f"{count:,} episodes of {design.n_trials:,} trials are over the limit of "
            f"{MOST_TRIALS:,} trials an agent. Use fewer episodes, or a sample of the humans."
        )
    grouping, options = _grouping(by, design), {"roles": roles, "win_above": win_above}
    if model == "default":
        model = default_models(design, design.n_positions)[0][-1]
    fitted_model = None if model is None else get_model(model)
    if fitted_model is not None:
        check_suits(fitted_model, design.n_positions)
    human_index = None if replayed is None else _with_forgone(replayed)
    human_scores = None if human_index is None else profile(human_index, grouping, **options)

    if human_index is not None and any(
        isinstance(agent, LanguagePlayer) and not agent.reset for agent in own.values()
    ):
        learners_reset(human_index, reset)

    extra = {name: name for name in REFERENCE_AGENTS if references and name not in own}
    players, trained_here = {}, dict[str, Any]()
    for name, agent in (own | extra).items():
        try:
            players[name], trained = _resolve(agent, design, humans, reset, seed, notes)
            trained_here |= {} if trained is None else {name: trained}
        except ValueError as error:
            notes.append(f"{name} is left out. {error}")
    if not players:
        raise ValueError(" ".join(notes))
    arena = Arena(design, count, stream("schedules"))
    seeds = {name: int(stream(f"play {name}").integers(2**63)) for name in players}
    trials, language = _play(players, arena, few, seeds, notes, greedy=deterministic)
    if human_index is not None and not human_index.scored.all():
        scored = human_index.scored.astype(int)
        trials = {name: x.assign(scored=np.resize(scored, len(x))) for name, x in trials.items()}
    played = {name: index_trials(table) for name, table in trials.items()}
    scores = {name: profile(index, grouping, **options) for name, index in played.items()}

    study = papers.study_of(design)
    norms, apart, telling, likely, findings = {}, None, None, None, None
    if study is not None:
        findings = papers.findings(study, played)
    if replayed is not None and human_index is not None and human_scores is not None:
        norms = human_norms(human_scores, stream("norms"))
        theirs = human_scores.join(dynamics(human_index, win_above))
        ours = {name: scores[name].join(dynamics(one, win_above)) for name, one in played.items()}
        apart = distances(theirs, ours, stream("splits"), notes)
        telling = None if apart is None else by_feature(theirs, ours)
        likely = likelihoods(players, trained_here, replayed, seed, notes)
        notes += _what_humans_lack(human_scores)
    elif study is not None and findings is not None:
        norms = papers.published_norms(study, stream("norms"))
        notes += papers.caveats(list(norms), findings)
    else:
        notes.append(
            "There are no published figures for this design. To compare with people, give their "
            "trials with humans= (--humans)."
        )
    placed = place_measures(scores, norms, {name: stream(f"place {name}") for name in scores})

    size = max(FITTED_EPISODES, math.ceil(FITTED_TRIALS / design.n_trials))
    rows = int(arena.schedules.lengths[:size].sum())
    samples = {} if humans is None else {HUMANS: humans}
    samples |= {name: table.iloc[:rows] for name, table in trials.items()}
    # Where our own agents restart is known. For anyone else, the fit checks it against the choices.
    resets = {name: reset or reset_of(players.get(name)) for name in samples}
    fits = {} if fitted_model is None else fit_each(samples, fitted_model, resets, seed, notes)

    human_means = {key: norm.mean for key, norm in norms.items()}
    if human_index is not None and human_scores is not None:
        human_means = dict(zip(keys_of(human_scores), human_scores.mean(), strict=True))
        scores[HUMANS], trials[HUMANS] = human_scores, human_index.frame
    return Benchmark(
        summary=_summary(design, count, replayed, study),
        leaderboard=leaderboard(placed, human_means, apart, findings),
        measures=placed,
        parameters=parameter_table(fits, study),
        distances=apart,
        distance_measures=[] if apart is None else features(theirs),
        features=telling,
        likelihoods=likely,
        findings=findings,
        scores=scores,
        trials=trials,
        fits=fits,
        language=language,
        notes=list(dict.fromkeys(notes)),
        seed=seed,
        _roles=None if roles is None else dict(roles),
    )


def _play(
    players: Mapping[str, Any],
    arena: Arena,
    few: int,
    seeds: Mapping[str, int],
    notes: list[str],
    *,
    greedy: bool,
) -> tuple[dict[str, pd.DataFrame], dict[str, LanguageRun]]:
    """Each player's trials, and what more there is to say of the language models'."""
    trials, language = {}, {}
    in_words = {
        name: one.ready(arena.task, arena.schedules[:few], seeds[name], greedy=greedy)
        for name, one in players.items()
        if isinstance(one, LanguagePlayer)
    }
    total = (len(players) - len(in_words)) * int(arena.schedules.lengths.sum())
    # The quick ones go first, so that a fault in one of them wastes no long run.
    with progress("Playing", total, "trials") as advance:
        for name in (name for name in players if name not in in_words):
            try:
                trials[name] = arena.play(players[name], seeds[name], advance, greedy=greedy)
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from error
            if arena.carries_over:
                notes.append(
                    f"{name} could not be copied ({arena.carries_over}), so whatever it remembers "
                    "carries from one episode into the next. Give it a reset() that forgets."
                )
    for name, play in in_words.items():
        language[name] = run = play()
        notes += remarks(name, run, len(arena.names))
        if run.missed < 1:
            trials[name] = run.trials
    if not trials:
        raise ValueError(f"{' '.join(notes)} So there is nothing to compare.")
    return {name: trials[name] for name in players if name in trials}, language


def _named(agents: Any) -> dict[str, Any]:
    if isinstance(agents, Mapping):
        named = {str(name): _whole(agent) for name, agent in agents.items()}
    else:
        named = {}
        for agent in map(_whole, agents if isinstance(agents, list | tuple) else [agents]):
            base = _default_name(agent)
            spare = (f"{base} {number}" for number in range(2, len(named) + 2))
            named[next(name for name in (base, *spare) if name not in named)] = agent
    if HUMANS in named:
        raise ValueError(f"{HUMANS!r} names the humans' row. Give the agent another name.")
    for name, agent in named.items():
        if _is_task(agent):
            raise ValueError(
                f"{name} is a task. The agents come first, as in benchmark(agent, 'reversal'). "
                "For the reference agents alone, use benchmark(task='reversal')."
            )
        if isinstance(agent, str) and agent not in REFERENCE_AGENTS and not is_network_name(agent):
            try:
                get_model(agent)
            except ValueError as error:
                known = ", ".join(REFERENCE_AGENTS)
                raise ValueError(f"{error} The reference agents are {known}.") from None
        elif not (isinstance(agent, str) or is_playable(agent)):
            raise ValueError(
                f"{name} is not an agent: it is a {type(agent).__name__}, with no act or predict."
            )
    return named


def _is_task(given: Any) -> bool:
    if isinstance(given, str):
        return given in TASKS
    kind = given if isinstance(given, type) else type(given)
    return issubclass(kind, Task | gym.Env | gym.vector.VectorEnv)


def _whole(agent: Any) -> Any:
    """The agent behind `agent.act`, which alone would never learn and never be reset."""
    return agent.__self__ if inspect.ismethod(agent) and agent.__name__ == "act" else agent


def _default_name(agent: Any) -> str:
    if isinstance(agent, str):
        return agent
    if isinstance(agent, Agent):
        return agent.model.name
    if isinstance(agent, Model | Fit | ReferenceAgent | GRU | LanguagePlayer):
        return agent.name
    return str(getattr(agent, "__name__", type(agent).__name__)).strip("<>")


def _design(task: Any, agents: Mapping[str, Any], humans: Any) -> Task | None:
    if humans is not None and not isinstance(humans, pd.DataFrame):
        raise ValueError("humans must be a trial table. Read files with read_trials.")
    theirs = None if humans is None else humans.attrs.get("task")
    if task is None:
        ours = (
            agent.task for agent in agents.values() if isinstance(agent, Agent | ReferenceAgent)
        )
        task = named_task(theirs) or next(filter(None, ours), None)
    _refuse_wrappers(task)
    design = None if task is None else as_task(task)
    if design and design.name != theirs and {design.name, theirs} <= set(TASKS):
        raise ValueError(f"The humans played the {theirs} task, not the {design.name} task.")
    return design


def _refuse_wrappers(env: Any) -> None:
    """Refuse those that change what an agent sees or what its actions mean."""
    if isinstance(env, gym.vector.SyncVectorEnv):
        _refuse_wrappers(env.envs[0])
    elif isinstance(env, gym.Wrapper | gym.vector.VectorWrapper):
        if isinstance(env, _CHANGING) or env.observation_space != env.env.observation_space:
            raise ValueError(
                f"The benchmark plays the bare task, without {type(env).__name__}. Pass the "
                "task alone, and as the agent a function that applies the wrapper's change."
            )
        _refuse_wrappers(env.env)


def _resolve(
    agent: Any, task: Task, humans: Any, reset: Reset | None, seed: int, notes: list[str]
) -> tuple[Any, Any]:
    """The agent as it plays this task, and what was trained on the humans for that, if anything.

    Raises ValueError if it cannot play.
    """
    if isinstance(agent, str):
        if agent in REFERENCE_AGENTS:
            return REFERENCE_AGENTS[agent](task), None
        agent = GRU(seed=seed) if is_network_name(agent) else get_model(agent)
    if isinstance(agent, GRU):
        if agent.is_trained:
            return agent.agent(task), None
        if humans is None:
            raise ValueError("A network learns from people. Give humans=, or train it first.")
        network = copy.copy(agent)
        network.reset = network.reset or reset
        return network.fit(humans).agent(task), network
    if isinstance(agent, LanguagePlayer):
        return agent.told(task, reset), None
    if isinstance(agent, ReferenceAgent):
        return agent.for_task(task), None
    if type(agent) is Agent:
        return Agent(agent.model, task, agent.parameters, reset=agent.restarts), None
    if isinstance(agent, Model | Fit):
        model = agent if isinstance(agent, Model) else agent.model
        model.check_options(task.n_stimuli)
        check_suits(model, task.n_positions)
    if isinstance(agent, Model) and humans is not None:
        fitted = fit_and_check(HUMANS, humans, agent, reset, seed, notes)
        return fitted, fitted
    return agent, None


def _grouping(by: By, task: Task) -> list[str]:
    if by is None:
        return list(task.conditions[:1])
    if unknown := [name for name in names_in(by) if name not in (*task.blocks, *DERIVED)]:
        raise ValueError(
            f"Cannot measure by {unknown[0]!r}: an agent's trials have no such condition. Choose "
            f"from {', '.join([*task.blocks, *DERIVED])}."
        )
    return names_in(by)


def _with_forgone(replayed: Replay) -> TrialIndex:
    """The humans' trials, with what the other option paid where the task makes that certain."""
    index, runs = replayed.index, replayed.schedules
    if "complementary" not in replayed.counts:
        return index
    flat, forgone = runs[runs.block != NONE], np.empty(len(index.rows))
    forgone[index.rows] = np.where(index.choice == flat.offered[:, 0], *flat.outcomes.T[::-1])
    return index_trials(index.frame.assign(forgone=forgone))


def _what_humans_lack(humans: pd.DataFrame) -> list[str]:
    needs = {
        "accuracy": "a 'best' column, or roles=",
        "regret": "'best' and the unchosen outcomes, as in 'forgone', or roles=",
        "win_stay": "outcomes that tell wins from losses, or win_above=",
    }
    present = humans.columns.get_level_values("measure")
    notes = [f"The humans have no {n}: it needs {v}." for n, v in needs.items() if n not in present]
    if few := keys_of(humans.loc[:, humans.count() < FEWEST_HUMANS]):
        notes.append(
            f"Under {FEWEST_HUMANS} humans have {describe(few)}, so no agent is placed there."
        )
    counts = humans.count()[lambda n: n.between(FEWEST_HUMANS, len(humans) - 1)]
    for n in sorted(set(counts)):
        some = describe(keys_of(humans[counts.index[counts == n]]))
        notes.append(f"The humans' {some} is over {n:,} of the {len(humans):,}.")
    return notes


def _summary(task: Task, count: int, replayed: Replay | None, study: Any) -> str:
    if replayed is not None:
        who = "simulated participants" if is_simulated(replayed.index.frame) else "people"
        return (
            f"Each agent played {count:,} episodes on the schedules of the humans, who are "
            f"{len(replayed.participants):,} {who}. {replayed.describe()}"
        )
    source = f" The humans are the published figures of {study}." if study else ""
    return f"Each agent played the same {count:,} episodes of the {task.name} task.{source}"
