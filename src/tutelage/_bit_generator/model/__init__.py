"""Frozen descriptions of generators and problems, and what one generator does by itself."""
