"""`rlsuite/POMDP-v0`: models in Cassandra's format, and exact beliefs."""
