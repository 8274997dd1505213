"""Each algorithm's error δ at a network's output, as a pure function."""
