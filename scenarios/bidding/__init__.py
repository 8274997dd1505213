"""Bidding, measured against the standard bidders and the hindsight bound."""
