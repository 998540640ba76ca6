"""Schedules agents, and finds their races and deadlocks."""
