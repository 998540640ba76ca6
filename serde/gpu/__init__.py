"""How Mosaic GPU kernels are stored: their calls, their versions, and who reads them."""
