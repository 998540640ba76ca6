"""TRANSITIONAL: `for_the_driver` is now `api.kernels.source_for_driver`."""

from mosaic_opt.api.kernels import source_for_driver as for_the_driver  # noqa: F401
