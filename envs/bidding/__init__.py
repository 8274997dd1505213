"""`rlsuite/Bidding-v0`: ad auctions, in a simulated market or replayed from a log."""
