"""POMDPs: the point-based solution is the yardstick."""
