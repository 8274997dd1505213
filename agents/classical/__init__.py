"""The classical policy-gradient methods, on compiled networks (Sutton and Barto, chapter 13)."""
