"""scikit-learn's estimators, as adapters over `solve`, `path` and `cross_validate`."""

try:
    import sklearn  # noqa: F401
except ImportError as error:
    raise ImportError(
        'riata\'s estimators need scikit-learn: pip install "riata[sklearn]"', name="sklearn"
    ) from error

from riata._estimators.elastic_net import ElasticNet, Lasso, MultiTaskElasticNet, MultiTaskLasso
from riata._estimators.elastic_net_cv import (
    ElasticNetCV,
    LassoCV,
    MultiTaskElasticNetCV,
    MultiTaskLassoCV,
)
from riata._estimators.glm import GLMClassifier, GLMRegressor
from riata._estimators.logistic import LogisticRegression, LogisticRegressionCV
from riata._estimators.paths import enet_path, lasso_path
from riata._estimators.ridge import Ridge, RidgeCV
from riata._estimators.streaming import StreamingElasticNet

__all__ = [
    "ElasticNet",
    "ElasticNetCV",
    "GLMClassifier",
    "GLMRegressor",
    "Lasso",
    "LassoCV",
    "LogisticRegression",
    "LogisticRegressionCV",
    "MultiTaskElasticNet",
    "MultiTaskElasticNetCV",
    "MultiTaskLasso",
    "MultiTaskLassoCV",
    "Ridge",
    "RidgeCV",
    "StreamingElasticNet",
    "enet_path",
    "lasso_path",
]
