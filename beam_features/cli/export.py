"""`beam-features export`."""

from typing import get_args

import click

from beam_features import files
from beam_features.cli.terminal import count_of, near, say
from beam_features.errors import DataSetExistsError, require
from beam_features.quoting import printable
from beam_features.serving.export import ExportedLists, exported
from beam_features.serving.frameworks import in_onnx, in_tensorflow
from beam_features.serving.targets import ONNX, TENSORFLOW
from beam_features.spec.fitted import FittedSpec

_TARGETS = {"saved_model": TENSORFLOW, "onnx": ONNX}
_LISTS = {
    "padded": 'are padded as by parse(lists="padded"): integers with -1',
    "ragged": 'are values and offsets, as from parse(lists="ragged")',
    "padded_batch": "are padded as by padded_batch: integers with 0",
}


@click.command()
@click.argument("folder")
@click.argument("target")
@click.option("--to", required=True, type=click.Choice(list(_TARGETS)), help="A SavedModel's folder, or an ONNX file.")
@click.option("--spec", "specs", multiple=True, metavar="NAME", help="Only this spec. It may be repeated.")
@click.option(
    "--lists",
    type=click.Choice(get_args(ExportedLists)),
    default="padded",
    show_default=True,
    help="How training read the lists: in that form of parse, or by padded_batch.",
)
@click.option("--overwrite", is_flag=True, help="Replace an earlier export.")
def command(folder: str, target: str, to: str, specs: tuple[str, ...], lists: ExportedLists, overwrite: bool) -> None:
    """Export the features of FOLDER, a data set or a settings file, to TARGET.

    The export takes raw columns, and runs where this package is not installed. Choose the specs that a request has
    the columns for: it has no label.
    """
    fitted = FittedSpec.load(folder)
    if specs:
        named = {spec.name for spec in fitted.plan.specs}
        fitted = fitted.select(*(int(spec) if spec.isdecimal() and spec not in named else spec for spec in specs))
    export = exported(fitted.plan, _TARGETS[to], lists)
    path = files.absolute(target)
    _check_free(path, to, overwrite)
    if to == "onnx":
        files.replace_bytes(path, in_onnx(export).SerializeToString())
    else:
        in_tensorflow(export).save(path)
    say(f"Wrote {near(path)}, with {count_of(len(export.outputs), 'output')}. Its inputs:")
    for name, (dtype, rank) in export.tensors.items():
        say(f"  {printable(name)}: {dtype} {'[N]' if rank == 1 else '[N, L]'}")
    if export.lists:
        say(f"The lists that it gives {_LISTS[lists]}. If training read them in another way, set --lists.")


def _check_free(path: str, to: str, overwrite: bool) -> None:
    is_file = files.stat(path) is not None
    children = {} if is_file else files.walk(path)
    if not is_file and not children:
        return
    is_export = is_file and path.endswith(".onnx") if to == "onnx" else "saved_model.pb" in children
    require(is_export, f"{near(path)} holds something else than such an export. Choose another TARGET.")
    if not overwrite:
        raise DataSetExistsError(f"{near(path)} exists. Choose another TARGET, or add --overwrite.", option="overwrite")
