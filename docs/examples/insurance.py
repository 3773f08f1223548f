"""Pure premiums from a Tweedie elastic net, checked on held-out policies.

Give the path of dataCar, from R's insuranceData package, as a CSV file. With none, the policies
are simulated.
"""

import sys
from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import riata

FACTORS = ["agecat", "area", "veh_age", "veh_body", "gender"]


def simulated(n=20_000):
    rng = np.random.default_rng(1)
    policies = pd.DataFrame(rng.integers([6, 6, 4, 13, 2], size=(n, 5)), columns=FACTORS)
    policies["exposure"] = rng.uniform(0.1, 1, n)
    rate = 0.2 * np.exp(0.8 * (policies.agecat == 0) + 0.1 * policies.area - 0.1 * policies.veh_age)
    return policies.assign(claimcst0=rng.gamma(2 * rng.poisson(rate * policies.exposure), 900))


has_file = __name__ == "__main__" and len(sys.argv) > 1
policies = pd.read_csv(sys.argv[1]) if has_file else simulated()
years, cost = policies.exposure.to_numpy(), policies.claimcst0.to_numpy()

X = policies[FACTORS].astype("category")  # since some are numbered

train, test = np.array_split(np.random.default_rng(0).permutation(len(cost)), 2)
options = {"loss": "tweedie", "l1_ratio": 0.5, "sample_weight": years[train]}
options |= {"interactions": combinations(FACTORS, 2), "alphas": 20, "eps": 0.03}
fit = riata.cross_validate(X.iloc[train], (cost / years)[train], **options).best
premium = fit.predict(X.iloc[test])

fifths = np.array_split(np.argsort(premium, kind="stable"), 5)
totals = np.c_[cost[test], premium * years[test], years[test]]
observed, predicted, exposure = np.transpose([totals[rows].sum(axis=0) for rows in fifths])

_, ax = plt.subplots(figsize=(6, 3.5), layout="constrained")
ax.bar(range(1, 6), observed / exposure, color="0.8", label="observed")
ax.plot(range(1, 6), predicted / exposure, "o-", label="predicted")
ax.set(xlabel="held-out policies, in fifths by predicted premium", ylabel="claim cost per year")
ax.set(title=f"{len(fit.support)} of {len(fit.coef)} indicators, from {len(train):,} policies")
ax.legend()

if __name__ == "__main__":
    plt.show()
