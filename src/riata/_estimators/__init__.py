"""scikit-learn's estimators, as adapters over `solve`, `path` and `cross_validate`."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from riata._estimators.every import *  # noqa: F403

__all__ = [  # noqa: F405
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
    "RidgeClassifier",
    "RidgeClassifierCV",
    "StreamingElasticNet",
    "enet_path",
    "lasso_path",
]
