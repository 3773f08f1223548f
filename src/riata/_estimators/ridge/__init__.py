"""Ridge regression and classification. Released pickles look for its classes here."""

from riata._estimators.ridge.classifiers import RidgeClassifier, RidgeClassifierCV
from riata._estimators.ridge.regressors import Ridge, RidgeCV

__all__ = ["Ridge", "RidgeCV", "RidgeClassifier", "RidgeClassifierCV"]
