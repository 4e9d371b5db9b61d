"""Perceptrons and committee machines."""
