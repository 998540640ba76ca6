"""Simulated memory, for any backend.

A `Buffer` holds bits. A `View`, which is the value of a memref, gives them a shape and a type, and
its `Placement` says at which address each element is.
"""
