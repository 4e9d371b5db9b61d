"""The N → ∞ theory of a committee problem."""
