"""Cross-validation: folds, held-out predictions, their errors, and the choice of alpha."""
