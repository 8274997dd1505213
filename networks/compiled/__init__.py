"""Multilayer perceptrons that run without torch: their layers, optimizers and threads."""
