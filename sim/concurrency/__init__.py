"""Schedules agents, and finds their races and deadlocks, for any backend.

Read `agent` first: a backend gives the scheduler its agents, and its own kinds of `Wait`.
"""
