"""The files that hold kernels: programs, dumps and logs. We call such a file a *host*.

`recognition.recognize` makes a `Host` of a file's bytes, and `stored_kernel.open_kernels` parses
the kernels in it. Nothing here knows a backend: each is described by a `WireFormat`.
"""
