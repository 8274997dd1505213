"""A lesson, computed from real runs: backpropagation beside temporal difference."""
