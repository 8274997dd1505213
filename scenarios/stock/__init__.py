"""Gymnasium's own envs, and users'."""
