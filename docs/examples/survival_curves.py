"""A lasso Cox model, with its survival curves beside the Kaplan-Meier estimates.

Give the path of veteran, from R's survival package, as a CSV file. With none, the patients are
simulated.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import riata


def simulated(n=300):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((n, 20))).add_prefix("marker ")
    death = rng.exponential(150 * np.exp(X["marker 0"] - X["marker 1"] / 2))
    end = rng.uniform(100, 1000, n)
    return X.assign(time=np.ceil(np.minimum(death, end)), status=death < end)


def kaplan_meier(y, days):
    deaths = [((y.time == day) & (y.status == 1)).sum() for day in days]
    at_risk = [max((y.time >= day).sum(), 1) for day in days]
    return np.cumprod(1 - np.divide(deaths, at_risk))


has_file = __name__ == "__main__" and len(sys.argv) > 1
patients = pd.read_csv(sys.argv[1]) if has_file else simulated()
y = patients[["time", "status"]]
X = patients.drop(columns=y.columns)

cv = riata.cross_validate(X, y, loss="cox", standardize=True, scoring="concordance")
fit, days = cv.best, np.arange(401)
print(cv, fit.top(), sep="\n")

_, ax = plt.subplots(figsize=(6, 3.5), layout="constrained")
thirds = np.array_split(np.argsort(fit.predict(X), kind="stable"), 3)
for name, rows in zip(["low", "middle", "high"], thirds, strict=True):
    curve = fit.predict_survival(X.iloc[rows], days).mean(axis=0)
    (line,) = ax.step(days, curve, where="post", label=f"{name} risk")
    ax.step(days, kaplan_meier(y.iloc[rows], days), ":", where="post", color=line.get_color())
ax.set(xlabel="days", ylabel="share alive (dotted: Kaplan-Meier)", xlim=(0, 400), ylim=(0, 1))
ax.set(
    title=f"{len(fit.support)} of {len(fit.coef)} features, held-out C {1 - min(cv.mean_error):.2f}"
)
ax.legend()

if __name__ == "__main__":
    plt.show()
