"""A trained policy, in Python or as a file."""
