"""The commands of the README and of the guides print what those pages show.

A block after "... as `NAME`:" is saved as that file. In a `console` block, `...` stands for any text.
"""

import doctest
import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import BUILD, PYTHON_PATH, ROOT

BLOCK = re.compile(r"(?:as `(?P<file>[\w.]+)`:\n\n)?```(?P<kind>\w*)\n(?P<text>.*?)```", re.DOTALL)
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
needs_jax = pytest.mark.skipif(not importlib.util.find_spec("jax"), reason="needs JAX")


def run_in(folder, command):
    path = os.pathsep.join([str(BUILD / "bin"), str(Path(sys.executable).parent), os.defpath])
    environment = os.environ | {
        "PATH": path,
        "PYTHONPATH": str(PYTHON_PATH),
        "JAX_PLATFORMS": "cpu",
    }
    return subprocess.run(
        command, shell=True, cwd=folder, env=environment, text=True, capture_output=True
    )


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/internals/transpose.md",
        "docs/gpu-compile.md",
        "docs/triton.md",
        "docs/triton-compile.md",
        "docs/debugging.md",
        pytest.param("docs/profile.md", marks=needs_jax),
        pytest.param("docs/gpu.md", marks=needs_jax),
        pytest.param("docs/programs.md", marks=needs_jax),
        pytest.param("docs/tutorial.md", marks=needs_jax),
    ],
)
def test_the_commands_print_what_the_page_shows(page, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    count = 0
    for block in BLOCK.finditer((ROOT / page).read_text()):
        if block["file"]:
            (tmp_path / block["file"]).write_text(block["text"])
        for command, shown in COMMAND.findall(block["text"]):
            done = run_in(tmp_path, command)
            printed = done.stdout + done.stderr
            assert done.returncode == (1 if "error:" in shown else 0), printed
            assert doctest.OutputChecker().check_output(shown, printed, LOOSELY), printed
            count += 1
    assert count


def test_the_python_of_the_transpose_page_gives_what_it_shows():
    text = (ROOT / "docs/internals/transpose.md").read_text().replace("```", "")
    examples = doctest.DocTestParser().get_doctest(text, {}, "transpose.md", None, 0)
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert attempted and not failed


@needs_jax
def test_the_python_of_the_readme_runs(tmp_path):
    blocks = BLOCK.finditer((ROOT / "README.md").read_text())
    code = "\n".join(block["text"] for block in blocks if block["kind"] == "python")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "readme.py").write_text(code)
    done = run_in(tmp_path, "python readme.py")
    assert (done.stdout, done.stderr) == ("2.0 fits\n", "")
