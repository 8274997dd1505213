"""From a config to the env that its learner sees."""
