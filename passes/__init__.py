"""Lowering kernels to vreg ops. It shares no code with the simulator, which judges it."""
