"""`--mosaic-gpu-lower`. `driver.py` walks a kernel, and the modules that it imports have rules."""
