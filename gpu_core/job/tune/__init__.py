"""Hyperparameter search: trials on validation data, inside one job."""
