"""The public names and their arguments are promises. `python -m tests.test_public_names` prints today's.

A line of `public_names.txt` may be added, or may gain optional arguments at its end. None may be taken back.
"""

import dataclasses
import inspect
import re
import subprocess
import sys
from pathlib import Path

import click

import beam_features as bf
from beam_features.cli import COMMANDS, main
from tests.conftest import ROOT

MADE_BY_US = (
    bf.FittedSpec,
    bf.Dataset,
    bf.Input,
    bf.Extracted,
    bf.Saved,
    bf.ops.Value,
    bf.transformers.Counts,
    bf.transformers.Quantiles,
    bf.transformers.Chain,
)
NOT_FOR_USERS = {"expand", "default_label", "default_type_hints", "display_data", "plan"}
NOT_FOR_USERS |= {"of_sorted", "packed", "thinned", "without"}  # Of the summaries.


def signature(function):
    parameters = [
        p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values() if p.name != "self"
    ]
    return str(inspect.Signature(parameters))


def ours(value):
    return str(getattr(value, "__module__", "")).startswith("beam_features")


def members(name, cls):
    inherited = {key: value for base in reversed(cls.__mro__) if ours(base) for key, value in vars(base).items()}
    fields = {field.name for field in dataclasses.fields(cls)} if dataclasses.is_dataclass(cls) else set()
    for key in sorted(key for key in inherited.keys() - fields - NOT_FOR_USERS if key[0] != "_"):
        member = getattr(cls, key)
        yield f"{name}.{key}{signature(member) if inspect.isroutine(member) and callable(member) else ''}"


def describe(name, value):
    if inspect.ismodule(value):
        for key in sorted(value.__all__ + ["sklearn"] * (value is bf)):
            if value is bf or key not in bf.__all__:
                yield from describe(f"{name}.{key}", getattr(value, key))
    elif inspect.isclass(value) and issubclass(value, BaseException):
        yield f"{name} < {', '.join(base.__name__ for base in value.__bases__)}"
    elif inspect.isclass(value) and value not in (bf.Example, bf.SequenceExample):
        yield name if value in MADE_BY_US else name + signature(value)
        if value is bf.Transformer or not issubclass(value, bf.Transformer | bf.transformers.Kind | bf.ops.Value):
            yield from members(name, value)
    else:
        yield name + signature(value) if inspect.isfunction(value) else name


def public_names():
    yield from describe("bf", bf)
    for name in COMMANDS:
        parameters = main.get_command(click.Context(main), name).params
        yield f"beam-features {name} {' '.join('|'.join(parameter.opts) for parameter in parameters)}"


def test_the_public_names_are_those_that_are_pinned():
    assert list(public_names()) == Path(__file__).with_name("public_names.txt").read_text().splitlines()


def test_every_public_name_is_in_the_manual():
    words = {word for page in (ROOT / "docs").glob("*.md") for word in re.findall(r"\w+", page.read_text())}
    names = [line.partition("(")[0].split()[0] for line in describe("bf", bf)]
    assert [name for name in names if name.rpartition(".")[2] not in words] == []


def test_importing_the_package_loads_neither_beam_nor_tensorflow():
    script = "import sys, beam_features; assert not {'apache_beam', 'tensorflow', 'pyarrow'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_help_and_importing_every_name_need_no_extra():
    script = """
import pydoc, sys
sys.modules.update(dict.fromkeys(["sklearn", "scipy", "pandas", "tensorflow", "torch", "onnx"]))
from beam_features import *
import beam_features as bf
assert FeatureSpec and "class ReadCsv" in pydoc.render_doc(bf, renderer=pydoc.plaintext)"""
    subprocess.run([sys.executable, "-c", script], check=True)


if __name__ == "__main__":
    print(*public_names(), sep="\n")
