"""The columns that are taken for conditions, in tasks, agents and trial tables alike."""

TASK_COLUMNS = ("domain", "condition")
"""Those that say which task a trial is from, and so how its outcomes are coded."""
CONDITION_COLUMNS = (*TASK_COLUMNS, "volatility", "noise")
"""All that are taken for conditions without being named, the most telling first."""
