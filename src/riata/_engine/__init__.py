"""The iterative solver. Code outside it imports only these, `tasks` and `tolerance`."""

from riata._engine.batch_pool import BatchPool as BatchPool
from riata._engine.batch_solver import BatchSolver as BatchSolver
from riata._engine.engine import Engine as Engine
from riata._engine.measurements import Measurements as Measurements
from riata._engine.methods.anderson import extrapolate as extrapolate
from riata._engine.methods.row_method import TooSlow as TooSlow
from riata._engine.quadratic.working_set import Crowded as Crowded
