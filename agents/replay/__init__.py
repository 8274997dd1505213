"""Replaying stored experience."""
