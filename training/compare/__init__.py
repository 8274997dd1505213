"""Ranking finished runs of one problem."""
