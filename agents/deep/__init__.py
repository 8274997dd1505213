"""SB3's algorithms, with our loops."""
