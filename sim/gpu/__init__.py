"""The simulator of Mosaic GPU kernels. It runs the ops of single threads, a warp at a time.

| Module | Job |
|---|---|
| `simulation.py`, `arguments.py` | The front door, and the user's arrays |
| `program.py`, `host.py` | Translating a kernel, and evaluating its host function |
| `run.py` | One run: which clusters are resident, and how a block begins and ends |
| `machine.py`, `warp.py` | The GPU's clusters and blocks, and the agent |
| `lanes.py`, `memrefs.py` | Values, with an axis for the lanes |
| `memory.py`, `access.py` | Flat bytes, and a warp's loads and stores of them |
| `clocks.py`, `races.py` | What is ordered before what, and what therefore races |
| `mbarrier.py`, `barriers.py` | What warps wait on |
| `queues.py`, `warpgroup.py`, `tensor_memory.py` | Work in flight, and Blackwell's memory |
| `ops/`, `ptx/` | A rule for each op of MLIR, and for each instruction of PTX |
"""
