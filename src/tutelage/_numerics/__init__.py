"""Numerical tools that know nothing of teachers and students."""
