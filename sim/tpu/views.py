"""Memref values on a TPU, which know their tiling and their memory space."""

from mosaic_opt.sim.memory.view import View

TpuView = View
