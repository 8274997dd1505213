"""`rlsuite/Gridworld-v0`: maps, their dynamics, and the single and vector environments."""
