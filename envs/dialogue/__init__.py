"""`rlsuite/Dialogue-v0`. Only `models` needs torch, and it loads when a model is first used."""
