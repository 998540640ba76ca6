"""Launching a Mosaic GPU kernel without JAX.

| Module | Job |
|---|---|
| `launch.py` | The launcher. It is copied beside each kernel's PTX, so it imports nothing of ours |
| `compiled.py` | A kernel's PTX, and the description of its launch |
| `device_run.py` | `mosaic-run --gpu`, by that same launcher |
"""
