"""A methods paragraph, built from what each fit recorded."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from choicegym.agents.models.diffusion import diffusion_named
from choicegym.fitting.design.priors import LKJ_CONCENTRATION
from choicegym.fitting.design.settings import AUTOMATIC
from choicegym.fitting.guessers import SHARE_PRIOR, SLOPE_PRIOR
from choicegym.fitting.hyperparameters import INTERVAL
from choicegym.fitting.results.comparison import CRITERIA
from choicegym.fitting.results.fit_data import EXTRA_COST, Record
from choicegym.fitting.results.result import Fit
from choicegym.trials.index import TrialIndex
from choicegym.trials.labels import EMPTY
from choicegym.trials.schema import BLOCK_COLUMNS

_ESTIMATORS = {
    "em": "hierarchical expectation-maximisation (Huys et al., 2011), with each participant's "
    "posterior moments and evidence computed by importance sampling",
    "laplace-em": "hierarchical expectation-maximisation (Huys et al., 2011), with a Laplace "
    "approximation to each participant's posterior",
    "mcmc": "hierarchical Bayesian inference with the No-U-Turn sampler (nutpie)",
    "map": "maximum a posteriori estimation for each participant alone, from several starts",
    "mle": "maximum likelihood for each participant alone, from several starts",
}
_CRITERIA = {
    "ibic": "the integrated Bayesian information criterion (iBIC)",
    "bic": "the Bayesian information criterion (BIC), summed over participants",
    "integrated": "LOOIC, leaving out one participant at a time by Pareto-smoothed importance "
    "sampling, with their own parameters integrated out",
    "hbayesdm": "LOOIC in hBayesDM's form, which leaves out one participant at a time and "
    "conditions on their own parameters",
}


def methods_text(fits: Fit | Iterable[Fit] | Mapping[str, Fit], *, loo: str = "integrated") -> str:
    """What was fitted, how, and how the fits were compared. Settings shared by fits stand once."""
    given = (
        [fits]
        if isinstance(fits, Fit)
        else list(fits.values() if isinstance(fits, Mapping) else fits)
    )
    records = [fit.record for fit in given]
    one_study = len({record.data_hash for record in records}) == 1
    models = list(dict.fromkeys(record.model for record in records))
    data = {
        fit.record.data_hash: f"{fit.participants['choices'].sum():,} free choices of "
        f"{len(fit.participants):,} participants"
        for fit in given
    }
    sentences = [
        f"The model{'s' * (len(models) > 1)} {in_words(models)} "
        f"{'were' if len(models) > 1 else 'was'} fitted "
        + ("to the " if one_study else f"in {len(records)} fits to subsets of the trials: ")
        + in_words(data.values())
        + f", with choicegym {records[0].version}.",
        *_trials([fit.design.index for fit in given]),
    ]
    settings: dict[str, list[Record]] = {}
    for fit in given:
        for sentence in (f"learning {restarts_in_words(fit)}.", *_settings(fit)):
            settings.setdefault(sentence, []).append(fit.record)
    for sentence, whose in settings.items():
        if len(whose) == len(records):
            sentences.append(sentence[0].upper() + sentence[1:])
        else:
            names = [record.model for record in whose]
            if len(whose) < sum(record.model in names for record in records):
                names = [f"the fit {record.name!r}" for record in whose]
            sentences.append(f"For {in_words(dict.fromkeys(names))}, {sentence}")
    sentences += _scales(records)
    criteria = {CRITERIA[record.method] for record in records}
    if len(records) > len(data) and len(criteria) == 1:
        criterion = _CRITERIA[loo if criteria == {"looic"} else criteria.pop()]
        if any(record.extras for record in records) and records[0].method != "mcmc":
            criterion += (
                f", with a penalty of {EXTRA_COST:g} for each correlation and each term of the "
                "guessers' share"
            )
        sentences.append(
            f"Models were compared by {criterion}. Standard errors of the differences were paired "
            "by participant, and random-effects model selection gave protected exceedance "
            "probabilities."
        )
    if failed := [fit.name for fit in given if not fit.converged]:
        sentences.append(f"The fit{'s' * (len(failed) > 1)} {in_words(failed)} did not converge.")
    seeds = list(dict.fromkeys(str(record.seed) for record in records))
    seeded = f" The seed was {seeds[0]}." if len(seeds) == 1 else ""
    return " ".join([*sentences, f"The models' intervals are {INTERVAL:.0%}.{seeded}"])


def in_words(items: Iterable[object], joint: str = "and") -> str:
    """As "a, b and c"."""
    *first, last = [str(item) for item in items] or ["none"]
    return f"{', '.join(first)} {joint} {last}" if first else last


def restarts_in_words(fit: Fit) -> str:
    """What learning did under the fit's `reset`."""
    reset, stretches, index = fit.record.reset, fit.design.stretches, fit.design.index
    if stretches.restarts.sum() == len(index.participants):
        return "ran on through all of a participant's trials, without restarting"
    columns = [name for name in reset if name not in ("participant", *BLOCK_COLUMNS)]
    changes = f"wherever {in_words(columns, 'or')} changed"
    if not set(reset) & set(BLOCK_COLUMNS):
        return f"restarted {changes}, and nowhere else"
    carried = ", and carried over where a condition changed" * (not stretches.restarts.all())
    return "restarted in each block" + f" and {changes}" * bool(columns) + carried


def _trials(indexes: Sequence[TrialIndex]) -> list[str]:
    """What became of each special kind of trial that the tables have."""
    most = max(int(index.on_offer.max()) for index in indexes)
    kinds: dict[str, Callable[[TrialIndex], Any]] = {
        f"Trials offered up to {most} options.": lambda index: index.on_offer > 2,
        "Missed trials were neither scored nor learned from.": lambda index: index.choice == EMPTY,
        "Forced trials were learned from but not scored.": lambda index: index.on_offer == 1,
        "Trials marked as unscored only taught.": lambda index: ~index.scored,
    }
    return [text for text, kind in kinds.items() if any(kind(index).any() for index in indexes)]


def _settings(fit: Fit) -> list[str]:
    record, structure = fit.record, fit.record.structure
    free = [p["name"] for p in record.parameters if p["name"] not in structure["fixed"]]

    def grouped(setting: Mapping[str, Any]) -> list[tuple[str, str]]:
        """Each distinct value, and the parameters that have it."""
        texts = {n: v if isinstance(v, str) else in_words(v) for n, v in setting.items()}
        return [
            (text.strip(), "each parameter" if names == free else in_words(names))
            for text, names in _invert(texts.items()).items()
        ]

    found = [f"estimation was by {_ESTIMATORS[record.method]}."]
    if record.times_hash and (diffusion := diffusion_named(record.model)):
        found.append(
            "choices and their response times followed a Wiener diffusion with noise 1, whose "
            f"drift was the model's log-odds, with {100 * diffusion.outliers:g}% of responses "
            f"taken as outliers spread over {diffusion.window:g} seconds."
        )
    # With no free parameter, nothing is sampled.
    if free and (sampling := record.sampling):
        found.append(
            f"sampling used {sampling['chains']} chains of {sampling['draws']:,} draws after "
            f"{sampling['warmup']:,} of warm-up"
            + (", extended where the convergence checks fell short." if sampling["extend"] else ".")
        )
    found += [
        f"there were separate values of {who} for each {by}."
        for by, who in grouped(structure["by"])
    ]
    found += [
        f"the population mean of {who} followed the formula {formula}, with factors sum-coded and "
        "covariates centred."
        for formula, who in grouped(structure["formula"])
    ]
    found += [f"the random effects of {who} were {at}." for at, who in grouped(structure["random"])]
    within = any(variable.within for variable in fit.design.variables.values())
    if within and structure["formula"].keys() - structure["random"].keys():
        other = "any other" if structure["random"] else "each"
        found.append(f"{other} within-participant term had a random slope.")
    if free:
        found += _assumptions(fit)
    for level, names in structure["ties"]:
        found.append(f"the parameters {in_words(names)} were one{level and f' in {level}'}.")
    found += [
        f"the value of {name} was fixed at {at:g}." for name, at in structure["fixed"].items()
    ]
    return found


def _assumptions(fit: Fit) -> list[str]:
    """Where the hierarchy goes beyond independent parameters and one population."""
    design, structure, sampled = fit.design, fit.design.structure, fit.method == "mcmc"
    traits = [name for name, variable in design.variables.items() if not variable.within]
    levels = fit.individuals.index.to_frame(index=False)
    repeated = [
        c
        for c in design.split_columns
        if levels.groupby("participant", observed=True)[c].nunique().max() > 1
    ]
    groups = [column for column in design.split_columns if column not in repeated]
    among = {
        AUTOMATIC: "the parameters",
        "all": "all individual effects",
        True: "the individual effects on each parameter",
    }
    found = []
    if structure.correlated and len(fit.correlations):
        role = "prior" if sampled else "penalty"
        found.append(
            f"{among[structure.correlated]} could correlate, under an "
            f"LKJ({LKJ_CONCENTRATION:g}) {role}."
        )
    if structure.guessers:
        slopes = f", and could differ by {in_words(groups + traits)} (Normal{SLOPE_PRIOR})"
        found.append(
            "each participant either followed the model or guessed, and nobody was excluded for "
            f"guessing. The log-odds of guessing had a Normal{SHARE_PRIOR} prior"
            f"{slopes * bool(groups + traits)}."
        )
    if structure.robust and not sampled:
        found.append(
            "standard errors came from a jackknife over participants, with Satterthwaite's "
            "degrees of freedom."
        )
    elif structure.robust and traits:
        found.append(f"the spread between participants could differ by {in_words(traits)}.")
    if structure.robust and repeated:
        found.append(
            f"contrasts between levels of {in_words(repeated)} were paired by participant."
        )
    return found


def _scales(records: Sequence[Record]) -> list[str]:
    links, priors = [], []
    for record in records:
        for parameter in record.parameters:
            if (name := parameter["name"]) in record.structure["fixed"]:
                continue
            link = parameter["link"].replace("hbayesdm", "hBayesDM's approximate probit ")
            links.append((name, link.strip(), record.model))
            if name in record.priors:
                priors.append((name, _prior(record, name), record.model))
    hierarchical = all(record.method not in ("mle", "map") for record in records)
    lead = "Parameters were normal in the population" if hierarchical else "Estimation was"
    return [
        f"{start}: {_by_value(entries)}."
        for start, entries in (
            (f"{lead} on a link scale", links),
            ("Priors on that scale were", priors),
        )
        if entries
    ]


def _prior(record: Record, name: str) -> str:
    prior = record.priors[name]
    mean, spread = prior["mu"]
    if record.method == "map":
        return f"Normal({mean:.3g}, {(spread**2 + prior['sigma'] ** 2) ** 0.5:.3g})"
    family = prior["sigma_family"].title().replace("-", "")
    text = f"mean ~ Normal({mean:.3g}, {spread:.3g}), SD ~ {family}({prior['sigma']:.3g})"
    if name in record.structure["formula"]:
        text += f", effects ~ Normal(0, {prior['effect']:.3g})"
    return text


def _by_value(entries: Sequence[tuple[str, str, str]]) -> str:
    """(parameter, value, model) as "value for a and b; ...", naming models where they differ."""
    by_name = _invert(((value, model), name) for name, value, model in entries)
    labelled = []
    for name, uses in by_name.items():
        values = _invert((model, value) for value, model in uses)
        labelled += [
            (name if len(values) == 1 else f"{name} (in {in_words(models)})", value)
            for value, models in values.items()
        ]
    return "; ".join(f"{value} for {in_words(names)}" for value, names in _invert(labelled).items())


def _invert(pairs: Iterable[tuple[Any, str]]) -> dict[str, list[Any]]:
    """Each second item, with the distinct first items that it was paired with."""
    inverted: dict[str, list[Any]] = {}
    for item, key in dict.fromkeys(pairs):
        inverted.setdefault(key, []).append(item)
    return inverted
