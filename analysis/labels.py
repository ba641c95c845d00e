"""Column names as people read them in a figure or a report."""

import re

_PHRASES = {
    "win_stay": "Win-stay",
    "lose_shift": "Lose-shift",
    "rt": "Reaction time (s)",
    "p_guessing": "Probability of guessing",
    "reward": "Mean reward",
    "since_reversal": "Trials since reversal",
    "until_reversal": "Trials until reversal",
    "learning_rate_pos": "Learning rate (positive)",
    "learning_rate_neg": "Learning rate (negative)",
    "partial_eta_squared": "Partial η²",
    "r_squared": "R²",
    "adjusted_r_squared": "Adjusted R²",
    "delta_r_squared": "ΔR²",
    "delta_p": "p of ΔR²",
    "beta": "β",
    "bf10": "BF₁₀",
    "r_hat": "R-hat",
    "rhat": "R-hat",
}
_WORDS = {"ibic": "iBIC", "bonferroni": "Bonferroni", "holm": "Holm", "pareto": "Pareto"} | {
    word: word.upper()
    for word in (
        "bf",
        "bic",
        "ci",
        "ess",
        "gg",
        "hdi",
        "looic",
        "rmse",
        "rope",
        "sd",
        "se",
        "sem",
        "stai",
    )
}
_SYMBOL = re.compile(r"[a-z]|df\d?|elpd")


def readable(name: object) -> str:
    """Turn a snake_case name into words. Any other text is returned as it was typed."""
    text = str(name)
    if text in _PHRASES:
        return _PHRASES[text]
    if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", text):
        return text
    first, *rest = text.split("_")
    if first not in _WORDS and not _SYMBOL.fullmatch(first):
        first = first.capitalize()
    return " ".join(_WORDS.get(word, word) for word in (first, *rest))
