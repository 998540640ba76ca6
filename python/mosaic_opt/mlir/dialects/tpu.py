"""A class and a builder function for each `tpu` op, generated from its definition."""

from ._tpu_ops_gen import *  # noqa: F403
