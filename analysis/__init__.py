"""Behavioural measures, statistics and plots."""

from choicegym.analysis import plots as plots
from choicegym.analysis import stats as stats
