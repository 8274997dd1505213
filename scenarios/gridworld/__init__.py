"""Gridworlds, measured against the exact optimum."""
