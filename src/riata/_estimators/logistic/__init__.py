"""Logistic regression. Released pickles look for its classes here."""

from riata._estimators.logistic.single import LogisticRegression
from riata._estimators.logistic.tuned import LogisticRegressionCV

__all__ = ["LogisticRegression", "LogisticRegressionCV"]
