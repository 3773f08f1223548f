"""The Cox model: its risk sets, its partial likelihood, and the concordance of its predictions."""

from riata._families.cox.likelihood import Cox as Cox
from riata._families.cox.risk_sets import TIES as TIES
from riata._families.cox.risk_sets import Timeline as Timeline

FAMILY = Cox()
