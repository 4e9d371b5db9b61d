"""Kanter's bit generator, and learning one by natural or ordinary gradient descent."""
