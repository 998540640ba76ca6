"""`mosaic-reduce` as a process that a user stops."""

import signal
import subprocess
import time

from support import BUILD, SOFTMAX, all_ops

import mosaic_opt


def test_ctrl_c_keeps_the_best_so_far(tmp_path):
    """The command fails for the first kernel and for one smaller one, and then waits."""
    runs, output = tmp_path / "runs", tmp_path / "small.mlir"
    test = f": {{}}; echo >> {runs}; test $(wc -l < {runs}) -le 2 || sleep 60; false"
    command = [BUILD / "bin" / "mosaic-reduce", SOFTMAX, "--test", test, "-o", output]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as reducer:
        while reducer.poll() is None and not (runs.exists() and len(runs.read_text()) > 2):
            time.sleep(0.05)
        reducer.send_signal(signal.SIGINT)
        said = reducer.stderr.read()
    assert reducer.returncode == 130
    assert "small.mlir has" in said and "Traceback" not in said
    assert str(mosaic_opt.load(output)) != str(mosaic_opt.load(SOFTMAX))
    assert len(all_ops(mosaic_opt.load(output))) <= len(all_ops(mosaic_opt.load(SOFTMAX)))
