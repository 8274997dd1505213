"""Keeping a conversation alive: the supervised model is the yardstick."""
