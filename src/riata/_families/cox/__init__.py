"""The Cox model: its risk sets, its partial likelihood, and the concordance of its predictions."""

from riata._families.cox.likelihood import Cox

FAMILY = Cox()
