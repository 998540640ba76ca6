"""The files that hold kernels: programs, dumps and logs."""
