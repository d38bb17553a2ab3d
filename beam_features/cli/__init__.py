"""The `beam-features` command. Each subcommand is the `command` of the module of its name."""

import importlib
import os
import sys
import warnings
from typing import Any

import click

from beam_features.cli.interruption import InterruptedRunError
from beam_features.cli.start_up import OWNS_PROCESS, loading_modules
from beam_features.cli.terminal import say, warn
from beam_features.errors import BeamFeaturesError, DataSetExistsError, DriftError, InputError, UsageError, suggest

# Listed here so that `--help` need not import them.
COMMANDS = {
    "init": "Print a job file for a data file.",
    "check": "Check a job file, and try it on a sample of its input.",
    "run": "Run a job file.",
    "export": "Write the fitted features as a SavedModel or an ONNX model.",
    "cat": "Print records as JSON lines.",
    "inspect": "Show the counts, sizes and features of a data set.",
    "verify": "Read every record and check every checksum.",
    "convert": "Copy records to another format or compression.",
    "clean": "Delete what failed attempts staged, past an age.",
    "report": "Write an HTML page that describes a data set.",
    "diff": "Show schema changes and drift between two data sets, days or files.",
}
EXIT_DRIFT = 5
EXIT_CODES = ((UsageError, 2), (InputError, 3), (DataSetExistsError, 4), (DriftError, EXIT_DRIFT), (Exception, 1))


def exit_code(error: Exception) -> int:
    if isinstance(error, InterruptedRunError):
        return error.exit_code
    return next(code for kind, code in EXIT_CODES if isinstance(error, kind))


class _Commands(click.Group):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("standalone_mode", True):
            kwargs["obj"] = OWNS_PROCESS
        return self.main(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            ctx.fail(f'No such command "{cmd_name}".{suggest(cmd_name, COMMANDS)}')
        with loading_modules(ctx):
            command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # We multiply no matrices, and its idle threads spin.
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: warn(str(message))
                return super().invoke(ctx)
        except BeamFeaturesError as error:
            say(f"Error: {error}", err=True)
            ctx.exit(exit_code(error))
        except BrokenPipeError:
            # The reader (`| head`) has seen enough. Keep Python from failing again as it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(0)


@click.group(cls=_Commands, name="beam-features", context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="beam-features")
def main() -> None:
    """Turn raw rows into TFRecord data sets, and look at them."""
