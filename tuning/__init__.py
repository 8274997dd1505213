"""The layer for hyperparameter studies, above the scenarios and below the apps."""
