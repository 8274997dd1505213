"""Learning a game by search and self-play."""
