"""What the commands that use click share: options, output and exit codes."""

import re
import signal
import sys

import click

from mosaic_opt.api.backends import TARGETS, TRITON
from mosaic_opt.core.backend import resolve_target
from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.files import replacing
from mosaic_opt.core.text import printable
from mosaic_opt.core.version import VERSION

INTERRUPTED = 130
"""The status that shells give a command that Ctrl-C ended."""

SETTINGS = {"help_option_names": ["-h", "--help"], "show_default": True}
version_option = click.version_option(VERSION, message="%(prog)s %(version)s")
output_option = click.option(
    "-o", "--output", metavar="FILE", help="Write to this file, and not to stdout."
)
kernel_option = click.option(
    "--kernel",
    "kernel_name",
    metavar="NAME",
    help="Among several kernels, the one with this name or number.",
)
alias_option = click.option(
    "--alias",
    metavar="inK=outN",
    multiple=True,
    help="An input and an output that are one buffer, if FILE does not say.",
)
undefined_option = click.option(
    "--undefined",
    metavar="inK",
    multiple=True,
    help="An operand that starts undefined, if FILE does not say.",
)
pass_files_option = click.option(
    "--load-python-passes",
    "pass_files",
    metavar="FILE.py",
    multiple=True,
    help="Run a file that registers passes.",
)
save_args_option = click.option(
    "--save-args", metavar="FILE", help="Write the operands, made-up ones too, to this .npz."
)


class Chip(click.ParamType):
    """The value of a flag that names a chip, as we or JAX call it."""

    name = "|".join(target.name for target in TARGETS)

    def get_metavar(self, param: click.Parameter, ctx: click.Context | None = None) -> str:
        return f"[{self.name}]"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        try:
            return resolve_target((*TARGETS, *TRITON.targets.values()), value)
        except MosaicError:
            ours, cards = self.name.replace("|", ", "), ", ".join(TRITON.targets)
            self.fail(f"{value!r} is not one of {ours}, or for Triton of {cards}")


class ChipOrArchitecture(Chip):
    """A chip, or any architecture of NVIDIA's, which the code generator then checks."""

    def get_metavar(self, param: click.Parameter, ctx: click.Context | None = None) -> str:
        return f"[{self.name}|sm_...]"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return value if value.lower().startswith("sm_") else super().convert(value, param, ctx)


class Indices(click.ParamType):
    """Some numbers, such as a grid or a step of one."""

    name = "indices"

    def convert(
        self, value: str, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[int, ...]:
        if not re.fullmatch(r"\d{1,10}([,x] ?\d{1,10}){0,15}", value):
            self.fail("write some numbers, as in 8,4")
        return tuple(map(int, re.findall(r"\d+", value)))


grid_option = click.option(
    "--grid",
    metavar="X,Y,Z",
    type=Indices(),
    callback=lambda context, option, grid: grid or (),
    help="The grid of a Triton kernel, if --args has no array `grid`.",
)


def warn(message: object) -> None:
    click.echo(printable(str(message)), err=True)


def write(data: bytes, output: str | None) -> None:
    """Writes a command's result to the file that `-o` names, or else to stdout."""
    if output is not None and output != "-":
        with replacing(output) as file:
            file.write(data)
    elif sys.stdout.isatty() and b"\0" in data:
        raise click.UsageError("The output is binary; give -o FILE, or --emit=text.")
    else:
        click.echo(data, nl=False)


def run_command(command: click.Command, name: str) -> int:
    """Runs a command, and returns its exit status. Every failure has 1, a wrong flag too."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        command.main(prog_name=name, standalone_mode=False)
    except MosaicError as error:
        click.echo(error, err=True)
    except click.ClickException as error:
        warn(f"{name}: error: {error.format_message().rstrip('.')}. See --help.")
    except click.Abort:
        return INTERRUPTED
    except OSError as error:  # Files have their own errors, so this is a closed or full stdout.
        click.echo(f"<stdout>: error: {error.strerror}", err=True)
    else:
        return 0
    return 1
