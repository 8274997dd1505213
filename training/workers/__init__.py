"""Processes that train for a study or a batch, and the pool that keeps them busy."""
