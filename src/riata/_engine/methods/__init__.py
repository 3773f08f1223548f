"""The methods that minimise a penalised quadratic."""
