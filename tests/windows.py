"""Windows, as far as the package's own modules can tell: one folder of this machine stands for the drive `C:`.

Paths follow `ntpath`, some characters are not allowed in names, an open file cannot be renamed or deleted, a folder
cannot be opened, and there is no `fcntl`.
"""

import errno
import glob
import importlib
import ntpath
import os
import re
import sys
import weakref
from pathlib import Path
from types import SimpleNamespace

import beam_features

WORKING_FOLDER = "C:\\Users\\me"
EXTRAS = {"onnx", "tensorflow", "torch"}


def changed(module, **changes):
    return SimpleNamespace(**vars(module) | changes)


def absolute(path):
    return ntpath.normpath(ntpath.join(WORKING_FOLDER, path))


class Drive:
    def __init__(self, root):
        self._root = root
        self._opened = weakref.WeakSet()

    def here(self, path):
        """The path on this machine."""
        drive, rest = ntpath.splitdrive(absolute(path))
        if drive.upper() != "C:" or re.search(r'[<>:"|?*]', rest):
            error = OSError(errno.EINVAL, "The filename, directory name, or volume label syntax is incorrect", path)
            error.winerror = 123
            raise error
        return str(self._root) + rest.replace("\\", "/")

    def open(self, path, *args, **options):
        file = open(path if isinstance(path, int) else self.here(path), *args, **options)  # noqa: SIM115
        self._opened.add(file)
        return file

    def modules(self):
        """What stands in for each of the standard library's."""
        questions = {name: self._question(getattr(os.path, name)) for name in ("exists", "isdir", "isfile", "islink")}
        path = changed(ntpath, abspath=absolute, realpath=absolute, relpath=self._relative, **questions)
        plain = {name: self._on_path(getattr(os, name)) for name in ("stat", "listdir", "makedirs", "rmdir")}
        special = {"walk": self._walk, "scandir": self._scandir, "open": self._refuse, "getcwd": lambda: WORKING_FOLDER}
        special |= {"replace": self._unless_open(os.replace), "remove": self._unless_open(os.remove)}
        return {
            "os": changed(os, path=path, sep="\\", **plain, **special),
            "glob": changed(glob, glob=self._glob, iglob=self._glob),
        }

    def _on_path(self, function):
        return lambda path, **options: function(self.here(path), **options)

    def _question(self, function):
        return lambda path: not re.search(r"[?*]", path) and function(self.here(path))

    def _unless_open(self, function):
        def call(*paths):
            paths = list(map(self.here, paths))
            if any(not file.closed and file.name in paths for file in self._opened):
                raise PermissionError(errno.EACCES, "The file is being used by another process")
            function(*paths)

        return call

    def _refuse(self, folder, flags):
        raise PermissionError(errno.EACCES, "Permission denied", folder)

    def _relative(self, path, start):
        return ntpath.relpath(absolute(path), absolute(start))

    def _scandir(self, folder):
        names = os.listdir(self.here(folder))
        return [SimpleNamespace(name=name, path=ntpath.join(folder, name), is_symlink=bool) for name in names]

    def _walk(self, top, topdown=True, onerror=None):
        try:
            start = self.here(top)
        except OSError as error:
            return onerror and onerror(error)
        for parent, folders, names in os.walk(start, topdown, onerror):
            yield ntpath.join(top, *Path(parent).relative_to(start).parts), folders, names

    def _glob(self, pattern, recursive):
        """As on Windows, the fixed folders stay as they were spelled, and backslashes follow."""
        fixed = ntpath.dirname(re.split(r"[*?[]", pattern)[0])
        rest = pattern[len(fixed) :].replace("\\", "/").lstrip("/")
        found = glob.glob(rest, root_dir=self.here(fixed), recursive=recursive)
        return [ntpath.join(fixed, name.replace("/", "\\")) for name in found]


def simulate(monkeypatch, root):
    """Returns the working folder, as this machine names it."""
    package = Path(beam_features.__file__).parent
    drive = Drive(root)
    stand_ins = drive.modules()
    for source in package.rglob("*.py"):
        imported = set(re.findall(r"^(?:import|from) (\w+)", source.read_text(), re.MULTILINE))
        if imported & stand_ins.keys() and not imported & EXTRAS and "remote" not in source.parts:
            name = ".".join(source.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__")
            module = importlib.import_module(name)
            for key in stand_ins.keys() & vars(module).keys():
                monkeypatch.setattr(module, key, stand_ins[key])
            if "files" in source.parts:
                monkeypatch.setattr(module, "open", drive.open, raising=False)
                monkeypatch.setattr(module, "sys", changed(sys, platform="win32"), raising=False)
    monkeypatch.setitem(sys.modules, "fcntl", None)
    working = Path(drive.here("."))
    working.mkdir(parents=True)
    return working
