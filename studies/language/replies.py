"""Which option a reply in free text chooses. Where that is in doubt, it chooses none."""

import re
from collections.abc import Collection

from choicegym.studies.language.wording import CLOSE, OPEN

_THOUGHT = re.compile(r"^.*</think>|<think>.*$", re.DOTALL)
_ALONE = re.compile(r"\W*(?:(?:final )?(?:answer|choice|option|key)\W+)*(\w+)\W*", re.IGNORECASE)
_DECLARED = re.compile(
    r"(?:^|[.!]\s+|\bso,? )\W*(?:(?:I|you)(?:'ll|'d|’ll|’d| will| would)? )?"
    r"(?:choose|press|pick|select|take|go with|my (?:answer|choice) is|the answer is)"
    r"\W+(?:(?:the|option|key)\W+)*(\w+)",
    re.IGNORECASE | re.MULTILINE,
)
_DOUBT = re.compile(r"\b(?:not|never|or|if|unless)\b|n['’]t\b|\?", re.IGNORECASE)


def named_option(reply: str, names: Collection[str], *, is_cut: bool = False) -> str | None:
    """The name on a line of its own at either end, or the one that a sentence says is chosen.

    Merely naming an option, as in "K lost twice, so I switch", does not choose it. `is_cut` says
    that the server ended the reply early, so that its last word may be the start of another.
    """
    text = _THOUGHT.sub("", reply).strip()
    lines, known = text.splitlines() or [""], {name.casefold(): name for name in names}
    ends = lines[:1] if is_cut else (lines[0], lines[-1])
    alone = [match[1].casefold() for line in ends if (match := _ALONE.fullmatch(line))]
    chosen = {known[word] for word in alone if word in known}
    for match in _DECLARED.finditer(text):
        sentence = re.split(r"[.!\n]", text[match.start(1) :], maxsplit=1)[0]
        if match[1] in names and not _DOUBT.search(sentence):
            chosen.add(match[1])
    if not chosen and not _DOUBT.search(text):
        chosen = {name for name in names if f"{OPEN}{name}{CLOSE}" in text}
    return chosen.pop() if len(chosen) == 1 else None
