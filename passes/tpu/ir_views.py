"""TRANSITIONAL: import from passes/tpu/queries.py, and delete this file."""

from mosaic_opt.passes.tpu.queries import without_layouts

__all__ = ["without_layouts"]
