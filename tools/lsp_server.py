"""The `mosaic-lsp-server` command: MLIR's own language server, with our dialects."""

import os
import signal
import sys

from mosaic_opt.core.ir import bridge
from mosaic_opt.core.version import VERSION


def main() -> int:
    # Python's handler would wait for the server's end.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    arguments = [os.fsencode(word) for word in ["mosaic-lsp-server", *sys.argv[1:]]]
    return 0 if bridge.serve_language(arguments, VERSION) else 1
