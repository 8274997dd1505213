"""The standard bidders, which a learned one has to beat, and the hindsight bound."""
