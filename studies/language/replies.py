"""Which option a reply in free text chooses. Where that is in doubt, it chooses none."""

import re
from collections.abc import Collection

_THOUGHT = re.compile(r"^.*</think>|<think>.*$", re.DOTALL)
_WRAPPING = re.compile(r"</?answer>|```\w*\n|\\boxed|\\text\w*|[*_`${}\"“”\[\]]|<<|>>")
_ALONE = re.compile(r"\W*(\w+)\W*")
_NAME = r"(?:(?:the|option|key|pressing|choosing) )*['‘]?(\w+)\b"
_CLAIMS = (
    # A line of its own, though not as a heading; or the reply's first word, before a reason.
    rf"^[^\w\n]*{_NAME}[^\w\n:]*$",
    rf"\A{_NAME}(?= \(| [-–—] |[.,;] | because| since)",
    rf"\b(?:answer|choice)(?: is|:|\n)\W*{_NAME}",
    r"(?:^|[.!,;:] |\b(?:so|and|then|think) )(?:(?:I|you|we|let)(?:['’]\w+)? )?"
    r"(?:(?:will|would|am|going to|now|just) )*"
    r"(?:choose|choosing|press|pick|select|take|try|play|(?:go|going|stick|stay) with|switch to)"
    rf"\W+{_NAME}",
)
_DOUBT = re.compile(r"\b(?:or|if|unless)\b|\?", re.IGNORECASE)
_REASON = re.compile(r"\b(?:because|since|as|over|instead|rather|not)\b.*", re.IGNORECASE)
_CHANGE = re.compile(r"(?i:\b(?:switch|other)\b)")


def named_option(reply: str, names: Collection[str], *, is_cut: bool = False) -> str | None:
    """The one name that the reply gives as its answer, and does not then turn away from.

    Merely naming an option, as in "K lost twice, so I switch", does not choose it. `is_cut` says
    that the server ended the reply early, so that a name on its last line may start a sentence.
    """
    text = _WRAPPING.sub("", _THOUGHT.sub("", reply)).strip()
    if alone := _ALONE.fullmatch(text):
        return {name.casefold(): name for name in names}.get(alone[1].casefold())
    ends: dict[str, int] = {}
    for claim in _CLAIMS:
        for match in re.finditer(claim, text, re.IGNORECASE | re.MULTILINE):
            if match[1] in names and not (is_cut and match.end() == len(text)):
                ends[match[1]] = max(match.end(1), ends.get(match[1], 0))
    if len(ends) != 1:
        return None
    ((name, end),) = ends.items()
    sentence, later = re.split(r"[.!\n]|$", text[end:], maxsplit=1)
    sentence = _REASON.sub("", sentence)
    rest = f"{sentence} {later}"
    others = set(re.findall(r"\w+", rest)) & set(names) - {name}
    return None if others or _DOUBT.search(sentence) or _CHANGE.search(rest) else name
