"""The working-set loop along a path: forecasts, screening and KKT checks."""
