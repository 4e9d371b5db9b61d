"""A bit generator fitted to a user's own binary series."""
