"""Finite-size simulation of a committee problem."""
