"""From logged outcomes to model units."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from choicegym.envs.tasks.catalogue import TASKS
from choicegym.support.arrays import Bools, Floats
from choicegym.trials.domains import labelled_signs
from choicegym.trials.labels import encode, listing
from choicegym.trials.offers import position_columns
from choicegym.trials.ordering import has_values
from choicegym.trials.reading.cells import NumberReader, loose
from choicegym.trials.reading.settings import ReadSettings
from choicegym.trials.schema import (
    BLOCK_COLUMNS,
    SIDES,
    TASK_COLUMNS,
    Locate,
    TrialTableError,
    refuse_rows,
    require_columns,
)

YEN_PER_UNIT = 10

_TRUTH = {"true": 1.0, "false": 0.0}
_WINS = ("win", "won", "gain", "reward", "rewarded", "correct", "true")
_LOSSES = ("loss", "lose", "lost", "punishment", "no reward", "unrewarded", "incorrect", "false")
_WIN_OR_LOSS = dict.fromkeys(_WINS, 1.0) | dict.fromkeys(_LOSSES, -1.0)
_MISSING_CODES = (-9999, -999, -99, 99, 999, 9999)
_NO_FEEDBACK = "If no outcome was shown, its value is None (--outcome CODE=)."
_SURE_AMOUNTS = {"zero_a": 0, "zero_b": 0, "sure10": 1, "sure20": 2}


def read_outcomes(
    frame: pd.DataFrame, settings: ReadSettings, numbers: NumberReader
) -> tuple[dict[str, Floats], str]:
    """Every column of outcomes in model units, and a description of how they were coded."""
    coding = TASKS[settings.task].outcome_coding if settings.task else None
    codes = dict(_WIN_OR_LOSS if coding == "wins" else _TRUTH)
    declared = settings.outcomes if isinstance(settings.outcomes, Mapping) else {}
    answered = frame["choice"].notna().to_numpy()
    steps: list[str] = []
    read = {
        name: _values(frame[name], answered, declared, codes, numbers, steps)
        for name in ("outcome", "forgone")
        if name in frame.columns
    }
    positions, choice = position_columns(frame), frame["choice"]
    by_side = not positions and set(choice.cat.categories) == set(SIDES)
    for position in SIDES if by_side else positions:
        if (name := f"{position}_outcome") in frame.columns:
            there = np.ones(len(frame), bool) if by_side else frame[position].notna().to_numpy()
            needed = there & (answered | ~numbers.parse(frame[name])[1])
            read[name] = _values(frame[name], needed, declared, codes, numbers, steps)
    if "outcome" not in read:
        read = _from_payoffs(frame, positions, read) | read
        frame = frame.assign(outcome=read["outcome"])
    names, columns = list(read), list(read.values())
    values = np.stack(columns) if len(columns) > 1 else columns[0][np.newaxis]
    if np.isnan(values[0]).all():
        empty = "outcome" if answered.any() else "choice"
        raise TrialTableError(f"Column {empty!r} is empty on every trial. Is it the right column?")

    if settings.outcome_unit not in (None, 1):
        values = values / settings.outcome_unit
        steps.append(f"divided by {settings.outcome_unit:g}")
    if settings.outcomes == "sign":
        values = np.sign(values)
        steps.append("their sign")
    automatic = not isinstance(settings.outcomes, str)
    if automatic and coding == "wins":
        if len(_levels(values)) == 1:
            problem = (
                "may stand for the other outcome, since only one is ever logged. Give its value, "
                'as in outcomes={"": -1} (--outcome =-1) if it is a loss. If no outcome was shown '
                'on those trials, use outcomes="as-given".'
            )
            refuse_rows(answered & np.isnan(values[0]), frame["outcome"], problem, numbers.locate)
        values = _wins_and_losses(values, frame["outcome"], numbers.locate, steps)
    if automatic and coding == "signed amounts" and settings.outcome_unit is None:
        values = _risk_units(values, frame["outcome"], numbers.locate, steps)
    if settings.losses == "positive" or (automatic and coding == "signed amounts"):
        values = _signed_losses(values, frame, settings.losses, numbers.locate, steps)

    levels = _levels(values)
    shown = _shown(levels) if len(levels) <= 6 else f"{levels[0]:g} to {levels[-1]:g}"
    description = f"{'; '.join(dict.fromkeys(steps)) or 'as given'} (values {shown})"
    return dict(zip(names, values, strict=True)), description


def _from_payoffs(
    frame: pd.DataFrame, positions: tuple[str, ...], read: Mapping[str, Floats]
) -> dict[str, Floats]:
    """`outcome`, and with two positions `forgone`, from what each option would pay."""
    payoffs = [f"{position}_outcome" for position in positions or SIDES]
    require_columns(frame.columns, payoffs, "The table")
    if not read.keys() >= set(payoffs):
        raise TrialTableError(
            "The table has 'left_outcome' and 'right_outcome', but does not say which option was "
            "on which side. Map 'left' and 'right'."
        )
    offered = [frame[position] for position in positions] or SIDES
    taken = [(frame["choice"] == option).to_numpy() for option in offered]
    paid = [read[name] for name in payoffs]
    derived = {"outcome": np.select(taken, paid, np.nan)}
    if len(paid) == 2:
        derived["forgone"] = np.select(taken, paid[::-1], np.nan)
    return derived


def _values(
    column: pd.Series,
    answered: Bools,
    declared: Mapping[Any, float | None],
    words: Mapping[str, float],
    numbers: NumberReader,
    steps: list[str],
) -> Floats:
    """The numbers in a column. What a missed trial paid, a penalty or a word, is left out."""
    values, other = numbers.parse(column)
    other &= answered
    if declared or other.any():
        (cells,), labels = encode([column], loose)
        meanings = {**words, **{loose(code): value for code, value in declared.items()}}
        listed = np.array([label in meanings for label in (*labels, "")])[cells]
        coded = np.array([meanings.get(label) for label in (*labels, "")], np.float64)[cells]
        values = np.where(listed, coded, values)
        other &= ~listed
        steps += [
            f"{label or 'empty'} as {'none' if (to := meanings[label]) is None else f'{to:g}'}"
            for label in (*labels, "")
            if label in meanings
        ]
    problem = (
        "is not a finite number. If it is a code, give its value with outcomes= "
        f"(--outcome CODE=VALUE). {_NO_FEEDBACK}"
    )
    refuse_rows(other, column, problem, numbers.locate)
    return values if (answered | np.isnan(values)).all() else np.where(answered, values, np.nan)


def _levels(values: Floats) -> Floats:
    """The distinct values. The first few hundred cells nearly always hold them all."""
    cells = values.ravel()
    distinct = pd.unique(cells[:500])
    if len(distinct) > 8:
        distinct = pd.unique(cells)
    else:
        new = cells == cells
        for level in distinct:
            new &= cells != level
        distinct = np.union1d(distinct, pd.unique(cells[new]))
    return np.sort(distinct[~np.isnan(distinct)])


def _shown(levels: Floats) -> str:
    return listing(int(level) if level.is_integer() else level for level in levels.tolist())


def _wins_and_losses(values: Floats, column: pd.Series, locate: Locate, steps: list[str]) -> Floats:
    levels = _levels(values)
    if np.isin(levels, (-1, 1)).all():
        return values
    problem = (
        "looks like a code for a missing outcome. Give its value with outcomes= "
        f"(--outcome CODE=VALUE). {_NO_FEEDBACK}"
    )
    for code in np.intersect1d(levels, _MISSING_CODES):
        if len(levels) == 2 and -code not in levels:
            refuse_rows(values[0] == code, column, problem, locate)
    if len(levels) == 2 and levels[0] <= 0 <= levels[1]:
        steps.append(f"{levels[0]:g} as -1 and {levels[1]:g} as +1")
        loss, win = float(levels[0]), float(levels[1])
        coded: Floats = (values - loss) / (win - loss) * 2 - 1
        return coded
    # A lone magnitude, such as -999, is more likely a code than a loss.
    if 0 not in levels and np.array_equal(levels, -levels[::-1]):
        steps.append(f"the sign of {_shown(levels)}")
        return np.sign(values)
    rarest = pd.Series(values[0]).value_counts().index[-1]
    # The sign of codes such as 1 and 2 would make every trial a win.
    signed = levels[0] < 0 < levels[-1] and not np.isin(levels, _MISSING_CODES).any()
    problem = (
        f"is one of the outcomes {_shown(levels)}, which are not plainly one win and one loss. "
        "If they are codes, give each one's value with outcomes= (--outcome CODE=VALUE). "
        f'{_NO_FEEDBACK} If they are amounts, keep them with outcomes="as-given"'
        + (', or take their sign with outcomes="sign".' if signed else ".")
    )
    refuse_rows(values[0] == rarest, column, problem, locate)
    return values


def _risk_units(values: Floats, column: pd.Series, locate: Locate, steps: list[str]) -> Floats:
    levels = _levels(values)
    units = np.array([-2, -1, 0, 1, 2])
    if np.isin(levels, units).all():
        return values
    if np.isin(levels, units * YEN_PER_UNIT).all():
        steps.append(f"yen, divided by {YEN_PER_UNIT}")
        return values / YEN_PER_UNIT
    misfits = [~np.isin(values, units * unit) & ~np.isnan(values) for unit in (1, YEN_PER_UNIT)]
    problem = (
        f"is one of the outcomes {_shown(levels)}, which are neither the risk task's model units "
        "(0, 1, 2) nor its yen (0, 10, 20). Give the amount that counts as 1, the smaller sure "
        "payoff, with outcome_unit= (--outcome-unit). If only this cell is amiss, correct it."
    )
    refuse_rows(np.logical_or.reduce(min(misfits, key=np.count_nonzero)), column, problem, locate)
    return values


def _signed_losses(
    values: Floats, frame: pd.DataFrame, losses: str | None, locate: Locate, steps: list[str]
) -> Floats:
    """Make the loss domain's outcomes negative, where it is plain that they are amounts lost."""
    gain, loss = _domains(frame)
    positive, negative = values[0] > 0, values[0] < 0
    if losses == "negative":
        return values
    if not (gain | loss).all():
        design = [frame[c] for c in (*TASK_COLUMNS, *BLOCK_COLUMNS) if c in frame]
        doubtful = has_values(frame, "domain") or any(column.nunique() > 1 for column in design)
        if losses or (doubtful and not negative.any()):
            raise TrialTableError(
                "Losses may be logged as positive amounts, and no 'domain' column says 'gain' or "
                "'loss' on every trial. Map one with --column domain=YOURS. If the signs are right "
                'as they are, say so with losses="negative" (--losses negative).'
            )
        return values

    column = frame["outcome"]
    keep = 'To keep the signs as they are, use losses="negative" (--losses negative).'
    refuse_rows(gain & negative, column, f"is negative in the gain domain. {keep}", locate)
    positive, negative = positive & loss, negative & loss
    if not positive.any():
        return values
    if negative.any():
        problem = f"has the opposite sign to the other outcomes of the loss domain. {keep}"
        refuse_rows(min(positive, negative, key=np.count_nonzero), column, problem, locate)
    if losses is None and not _are_amounts_lost(values[0], frame["choice"], loss):
        problem = (
            "is positive in the loss domain, where it may be the amount lost or the amount kept. "
            f'If it is the amount lost, use losses="positive" (--losses positive). {keep}'
        )
        refuse_rows(positive, column, problem, locate)
    steps.append("losses made negative")
    return np.where(loss, 0.0 - values, values)


def _domains(frame: pd.DataFrame) -> tuple[Bools, Bools]:
    gain = loss = np.zeros(len(frame), bool)
    for name in (*TASK_COLUMNS, "block"):
        if name in frame.columns and not (gain | loss).all():
            signs = labelled_signs(frame[name])
            gain, loss = signs > 0, signs < 0
    return gain, loss


def _are_amounts_lost(outcome: Floats, choice: pd.Series, loss: Bools) -> bool:
    """Whether each sure option of the loss domain pays the amount in its name."""
    amounts = [_SURE_AMOUNTS.get(label, np.nan) for label in choice.cat.categories]
    named = np.array([*amounts, np.nan])[choice.cat.codes.to_numpy()]
    sure = loss & ~np.isnan(named) & ~np.isnan(outcome)
    return bool(sure.any() and (outcome[sure] == named[sure]).all())
