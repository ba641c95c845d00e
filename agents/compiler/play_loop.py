"""The loop that plays trials one at a time, for simulation and for regressors."""

# ruff: noqa: E501

from choicegym.agents.compiler.steps import advantage, seated_sources, updates
from choicegym.agents.compiler.tracing import FIRST, OFFERED, RT, Rule
from choicegym.agents.compiler.writer import Source, Writer, each, finished, into


def play_source(rule: Rule, positions: int) -> str:
    """Chooses the first position at which the probabilities add up to more than `draw`.

    For a pair, `thresholds` may give the same choice with no exponential: the second position
    wins where its advantage reaches the threshold.

    It learns from that choice, or from `followed` if that has rows. If `logits` has rows, the
    records are filled. It returns -1, or the first trial on which the rule gives no number.
    """
    fields, shared = len(rule.start), len(rule.shared)

    def data(position: str) -> Source:
        return lambda number: f"option_data[trial, {position}, {rule.option_data.index(number)}]"

    def of_trial(number: int) -> str:
        own = {OFFERED: "float(offered)", FIRST: "1.0 * (there == lead)", RT: "time"}
        return own.get(number) or f"trial_data[trial, {rule.trial_data.index(number)}]"

    w = Writer(
        rule.graph,
        lanes=False,
        **seated_sources(
            data("here"), data("there"), lambda order: data(f"there if {order} else here")
        ),
        sign="2.0 * (other < chosen) - 1.0",
        outcome="outcome",
        log_odds="log_odds",
        trial=of_trial,
    )
    own, others, idle = updates(rule, checks="check +")
    own += into("report$", [*rule.reports.values()])
    response, timed = ([] if n is None else [n] for n in (rule.response, rule.timed_response))
    return finished(f"""
from math import inf, nan
import numpy as np
from numpy import exp, floor, log, sqrt
from choicegym.agents.compiler.jit import kernel_of_arrays

@kernel_of_arrays
def kernel(starts, restarts, guessing, values, count, slots, outcomes, trial_data, option_data, draws, thresholds, followed, times, drawn, logits, probabilities, log_probabilities, states, shared_states, reports):
    state = np.empty((count + 1, {fields}))
    logit, weight = np.empty({positions}), np.empty({positions})
    last_offered = np.full(count + 1, -1)
    {each("shared$ = 0.0", shared)}
    for stretch in range(len(restarts)):
        {each("p$ = values[stretch, $]", rule.parameters)}
        {w.assign(into("start$", rule.start))}
        if restarts[stretch]:
            {w.assign(into("shared$", rule.shared_start))}
            for slot in range(count + 1):
                {each("state[slot, $] = start$", fields)}
        for trial in range(np.uint64(starts[stretch]), np.uint64(starts[stretch + 1])):
            offered, lead, last, top = 0, 0, -1, 0.0
            for there in range({positions}):
                logit[there] = -inf
                if slots[trial, there] < 0:
                    continue
                logit[there], last = 0.0, there
                if offered == 0:
                    lead = there
                elif not guessing[stretch]:
                    here, chosen, other = lead, np.uint64(slots[trial, lead]), np.uint64(slots[trial, there])
                    {w.assign([("logit[there]", advantage(rule))])}
                    if logit[there] != logit[there] and (len(followed) == 0 or followed[trial] >= 0):
                        return np.int64(trial)
                    top = max(top, logit[there])
                offered += 1
            drawn[trial] = last
            if offered == 0:
                continue
            if {positions == 2} and len(thresholds):
                here = np.int64(logit[1] >= thresholds[trial])
            else:
                total = 0.0
                for there in range({positions}):
                    weight[there] = 1.0 if logit[there] == top else exp(logit[there] - top)
                    total += weight[there]
                if len(logits):
                    {each("shared_states[trial, $] = shared$", shared)}
                    for there in range({positions}):
                        logits[trial, there] = logit[there]
                        log_probabilities[trial, there] = (0.0 if logit[there] == top else logit[there] - top) - log(total)
                        if slots[trial, there] >= 0:
                            {each("states[trial, there, $] = state[slots[trial, there], $]", fields)}
                if {bool(response)} and offered > 1:
                    total = 0.0
                    for there in range({positions}):
                        if slots[trial, there] >= 0:
                            rest = -inf
                            for position in range({positions}):
                                if position != there:
                                    rest = np.logaddexp(rest, logit[position])
                            log_odds = logit[there] - rest
                            {w.assign(into("log_probability", response))}
                            weight[there] = exp(log_probability)
                            total += weight[there]
                            if {bool(timed)} and len(times) and times[trial] == times[trial]:
                                time = times[trial]
                                {w.assign(into("log_probability", timed))}
                            if len(logits):
                                log_probabilities[trial, there] = log_probability
                for there in range({positions} if len(logits) else 0):
                    probabilities[trial, there] = weight[there] / total
                here, reached = 0, 0.0
                for there in range({positions - 1}):
                    reached += weight[there]
                    here += draws[trial] * total >= reached
            here = max(lead, min(here, last))
            drawn[trial] = here
            if len(followed):
                here = followed[trial]
            if here < 0 or outcomes[trial, here] != outcomes[trial, here]:
                continue
            chosen, outcome, check = np.uint64(slots[trial, here]), outcomes[trial, here], 0.0
            spare = lead + last - here if offered == 2 else lead if here == last else last
            if {positions > 2}:
                for there in range({positions}):
                    if slots[trial, there] >= 0 and there != here and there != spare:
                        other = np.uint64(slots[trial, there])
                        {w.assign(others)}
            there, other = spare, np.uint64(slots[trial, spare])
            if offered == 1:
                there, other = {positions}, np.uint64(count)
                {each("state[other, $] = start$", fields)}
            {w.assign(own + others)}
            if {bool(rule.idle)}:
                for there in range({positions}):
                    last_offered[slots[trial, there]] = trial
                for slot in range(count):
                    if last_offered[slot] != trial:
                        {w.assign(idle)}
            if check != check:
                return np.int64(trial)
            if len(logits):
                {each("reports[trial, $] = report$", len(rule.reports))}
    return -1
""")
