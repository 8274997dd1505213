"""Optuna studies. `studies.tune` is the Python interface.

One process owns the study and its storage. Workers, here or on a cluster, are sent whole configs
and send back numbers, so they need no storage, no password and no shared disk.
"""
