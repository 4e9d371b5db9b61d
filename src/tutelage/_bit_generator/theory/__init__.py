"""The flow of natural and ordinary descent."""
