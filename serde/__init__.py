"""Reading and writing kernels in the forms that any JAX release uses."""
