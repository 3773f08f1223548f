"""scikit-learn's estimators, as adapters over `solve`, `path` and `cross_validate`."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from riata._estimators.every import *  # noqa: F403

__all__ = [  # noqa: F405
    "CoxRegressor",
    "ElasticNet",
    "ElasticNetCV",
    "GLMClassifier",
    "GLMRegressor",
    "GammaRegressor",
    "Lasso",
    "LassoCV",
    "LinearSVC",
    "LogisticRegression",
    "LogisticRegressionCV",
    "MultiTaskElasticNet",
    "MultiTaskElasticNetCV",
    "MultiTaskLasso",
    "MultiTaskLassoCV",
    "PoissonRegressor",
    "QuantileRegressor",
    "Ridge",
    "RidgeCV",
    "RidgeClassifier",
    "RidgeClassifierCV",
    "StreamingElasticNet",
    "TweedieRegressor",
    "enet_path",
    "lasso_path",
]
