"""Learning rules: what one is made of, the built-in ones, users' own, and their compilation."""
