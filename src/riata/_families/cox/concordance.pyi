from riata._families.cox.risk_sets import Timeline
from riata._kernels.types import Floats

def concordances(timeline: Timeline, etas: Floats, weights: Floats) -> Floats: ...
