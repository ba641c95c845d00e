"""Statistical tests that take tidy DataFrames and return tidy tables.

Each name loads its module on first use, so a t test does not pay for importing statsmodels'
regression or a formula parser.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from choicegym.analysis.statistics.anova import rm_anova as rm_anova
    from choicegym.analysis.statistics.anova import simple_effects as simple_effects
    from choicegym.analysis.statistics.bayes import bayes_factors as bayes_factors
    from choicegym.analysis.statistics.cells import (
        incomplete_participants as incomplete_participants,
    )
    from choicegym.analysis.statistics.correlation import correlations as correlations
    from choicegym.analysis.statistics.groups import compare_groups as compare_groups
    from choicegym.analysis.statistics.groups import median_split as median_split
    from choicegym.analysis.statistics.groups import tertile_split as tertile_split
    from choicegym.analysis.statistics.linear import Regression as Regression
    from choicegym.analysis.statistics.linear import (
        hierarchical_regression as hierarchical_regression,
    )
    from choicegym.analysis.statistics.linear import regression as regression
    from choicegym.analysis.statistics.linear import simple_slopes as simple_slopes
    from choicegym.analysis.statistics.means import marginal_means as marginal_means
    from choicegym.analysis.statistics.means import post_hoc as post_hoc
    from choicegym.analysis.statistics.mixed import MixedFit as MixedFit
    from choicegym.analysis.statistics.mixed import likelihood_ratio_test as likelihood_ratio_test
    from choicegym.analysis.statistics.mixed import logistic_mixed as logistic_mixed
    from choicegym.analysis.statistics.power import correlation_power as correlation_power
    from choicegym.analysis.statistics.power import (
        correlation_sample_size as correlation_sample_size,
    )
    from choicegym.analysis.statistics.t_tests import independent_t_test as independent_t_test
    from choicegym.analysis.statistics.t_tests import one_sample_t_test as one_sample_t_test
    from choicegym.analysis.statistics.t_tests import paired_t_test as paired_t_test

_NAMES = {
    "anova": ("rm_anova", "simple_effects"),
    "bayes": ("bayes_factors",),
    "cells": ("incomplete_participants",),
    "correlation": ("correlations",),
    "groups": ("compare_groups", "median_split", "tertile_split"),
    "linear": ("Regression", "hierarchical_regression", "regression", "simple_slopes"),
    "means": ("marginal_means", "post_hoc"),
    "mixed": ("MixedFit", "likelihood_ratio_test", "logistic_mixed"),
    "power": ("correlation_power", "correlation_sample_size"),
    "t_tests": ("independent_t_test", "one_sample_t_test", "paired_t_test"),
}
_MODULE_OF = {name: module for module, names in _NAMES.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_MODULE_OF)
