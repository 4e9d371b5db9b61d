"""Experiment files, and the folders of results that they make."""
