"""Loads scikit-learn, and every estimator."""

# ruff: noqa: F403
try:
    import sklearn  # noqa: F401
except ImportError as error:
    raise ImportError(
        'riata\'s estimators need scikit-learn: pip install "riata[sklearn]"', name="sklearn"
    ) from error

from riata._estimators.cox import *
from riata._estimators.elastic_net import *
from riata._estimators.elastic_net_cv import *
from riata._estimators.glm import *
from riata._estimators.kinked import *
from riata._estimators.logistic import *
from riata._estimators.paths import *
from riata._estimators.ridge import *
from riata._estimators.streaming import *
from riata._estimators.tweedie import *
