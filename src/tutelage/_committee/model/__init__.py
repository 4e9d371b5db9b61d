"""Frozen descriptions of networks, starts and schedules."""
