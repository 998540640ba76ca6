"""The wire format of Mosaic TPU kernels."""
