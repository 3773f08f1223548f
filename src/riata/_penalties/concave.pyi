import numpy as np

from riata._penalties.penalty import Penalty

concave_value: np.ufunc  # (t, level, gamma, knee)
concave_slope: np.ufunc  # (t, level, gamma, knee)

class Concave(Penalty): ...
