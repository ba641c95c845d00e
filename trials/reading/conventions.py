"""What other tools' files, and some columns, mean without being told."""

from collections.abc import Mapping
from dataclasses import replace

from choicegym.trials.headers import find_column, name_key
from choicegym.trials.labels import encode, option_label
from choicegym.trials.reading.cells import matches
from choicegym.trials.reading.mapping import GORILLA_ID, HBAYESDM_ID
from choicegym.trials.reading.settings import ReadSettings
from choicegym.trials.reading.tables import RawTable
from choicegym.trials.schema import refuse_rows


def with_conventions(raw: RawTable, settings: ReadSettings, notes: list[str]) -> ReadSettings:
    """The settings, with what the table's own columns imply. Nothing that is given changes."""
    names, mapped = list(raw.frame.columns), {name_key(ours) for ours in settings.columns}

    def has(name: str) -> bool:
        return name_key(name) in mapped or find_column(names, name) is not None

    implied = {}
    # hBayesDM's files need no trial numbers, since it goes by the order of the rows.
    given_id = settings.columns.get("participant") or ("" if has("participant") else HBAYESDM_ID)
    if name_key(given_id) == name_key(HBAYESDM_ID) and find_column(names, HBAYESDM_ID):
        settings = replace(settings, row_order=True)
        if not has("outcome") and has("reward"):
            implied["outcome"] = "reward"
        described = settings.options or settings.sides or any(map(has, ("left", "option_1")))
        if not described and not mapped & {"pair", "choice"} and _is_selection_task(raw):
            implied["pair"] = "type"
            settings = replace(settings, sides=(1, 0))
            notes.append("Read as hBayesDM's selection task: 1 chose the first option in 'type'.")
    if not has("choice") and "accuracy" not in mapped and has("accuracy") and has("better"):
        implied["accuracy"] = "accuracy"
    if "better" in mapped and "accuracy" not in mapped and has("accuracy"):
        implied["accuracy"] = "accuracy"
    return replace(settings, columns={**settings.columns, **implied})


def _is_selection_task(raw: RawTable) -> bool:
    if not {"type", "choice"} <= set(raw.frame.columns):
        return False
    pairs = encode([raw.frame["type"]], option_label)[1]
    choices = encode([raw.frame["choice"]], option_label)[1]
    two_options = all(len(pair) == len(set(pair) & set("123456789")) == 2 for pair in pairs)
    return bool(pairs) and two_options and not set(choices) & set("".join(pairs)) - {"1"}


def refuse_blinded_ids(raw: RawTable, sources: Mapping[str, str]) -> None:
    """Refuse Gorilla's public IDs where it has withheld them, which makes everyone one person."""
    if name_key(sources["participant"]) == name_key("Participant Public ID"):
        column = raw.frame[sources["participant"]]
        problem = (
            "is no ID: Gorilla gives public IDs only in a download that is unblinded. Use "
            f'columns={{"participant": "{GORILLA_ID}"}} (--column "participant={GORILLA_ID}").'
        )
        refuse_rows(matches(column, ["", "blinded"]), column, problem, raw.locate)
