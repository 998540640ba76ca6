"""Lowers Mosaic TPU kernels to vreg ops."""
