"""From a config to a run folder: build, learn, checkpoint, evaluate, report."""
