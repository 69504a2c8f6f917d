"""The files of a robot description: XML as Gazebo takes it, xacro, and the folders of packages and models."""

import os
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any
from unittest.mock import patch
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from ..core.errors import LidarError, require
from .source import brief, read_bytes

_MODEL_PATHS = ("GZ_SIM_RESOURCE_PATH", "IGN_GAZEBO_RESOURCE_PATH", "GAZEBO_MODEL_PATH", "SDF_PATH")
_MOST_FOLDERS = 20_000  # that are searched for packages below one folder
_MISSING_PACKAGE = re.compile(r"/missing-package/([^/\s]+)")
_xacro_lock = threading.Lock()  # xacro keeps its state in its module


class DescriptionFiles:
    """Reads one description, and finds the files that it names. `packages` are more folders to look in."""

    def __init__(self, file: str | Path, xacro_args: Mapping[str, object], packages: Sequence[str | Path]) -> None:
        self.file, self._xacro_args = Path(file).absolute(), xacro_args
        self.argument_names: list[str] = []  # those that the file's xacro uses, once it is read
        self._folders = [Path(folder).absolute() for folder in packages]
        for folder in self._folders:
            if not folder.is_dir():
                raise LidarError(f"`packages=` names {folder}, which is no folder; give one that holds ROS packages.")

    def read(self, file: Path) -> Element:
        """The file's root element, after xacro if it uses that."""
        root, arguments = _parse(read_bytes(file)), _Arguments(self._xacro_args)
        if file.suffix.lower() == ".xacro" or any(element.tag.startswith("xacro:") for element in root.iter()):
            root = _parse(self._expanded(file, arguments).encode())
        if file != self.file:
            return root
        self.argument_names = sorted(arguments.asked)
        if unused := self._xacro_args.keys() - arguments.asked:
            known = f"Its arguments are {', '.join(self.argument_names)}." if arguments.asked else "It takes none."
            raise LidarError(f"`xacro_args=` gives {min(unused)!r}, which the description does not use. {known}")
        return root

    def model_file(self, uri: str, including: Path) -> Path | None:
        """The file that an SDF's <include> names. None if it is not on this machine."""
        scheme, _, name = uri.rpartition("://")
        if scheme == "package":
            package, _, name = name.partition("/")
            folders = list(filter(None, [self._package(package)]))
        elif scheme in ("", "file", "model"):
            near = [including.parent, including.parent.parent, including.parent.parent / "models"]
            given = [each for folder in self._folders for each in (folder, folder / "models")]
            folders = [*near, including.parent / "models", *given, *_listed_folders(*_MODEL_PATHS)]
        else:
            return None
        candidates = (_sdf_in(folder / name) for folder in folders)
        return next((file for file in candidates if os.path.isfile(file)), None)  # noqa: PTH113 (Path's can raise)

    def _expanded(self, file: Path, arguments: "_Arguments") -> str:
        xacro, substitution = require("xacro", "import"), require("xacro.substitution_args", "import")

        def find(name: str) -> str:
            """A package that only holds meshes or settings need not be there."""
            return str(self._package(name) or f"/missing-package/{name}")

        # xacro asks an installed ROS for packages, and has no other way to be told of them.
        with (
            _xacro_lock,
            patch.object(substitution, "_eval_find", find),
            patch.dict(substitution._eval_dict, find=find),
        ):
            try:
                return str(xacro.process_file(str(file), mappings=arguments, verbosity=0).toxml())
            except Exception as error:  # an expression in the file may raise anything
                if missing := _MISSING_PACKAGE.search(str(error)):
                    problem = f"It needs the ROS package {missing[1]}, which was not found"
                    raise LidarError(f"{problem}. Give a folder that holds it as `packages=`.") from error
                fix = " Give it in `xacro_args=`." if "Undefined substitution argument" in str(error) else ""
                raise LidarError(f"xacro could not expand it: {brief(error, 300).strip()}.{fix}") from error

    def _package(self, name: str) -> Path | None:
        installed = (prefix / "share" / name for prefix in _listed_folders("AMENT_PREFIX_PATH"))
        return self._packages.get(name) or next(filter(Path.is_dir, installed), None)

    @cached_property
    def _packages(self) -> dict[str, Path]:
        """By name: those that were given, the file's own, those of its workspace, and those of ROS 1's path."""
        own = [folder for folder in self.file.parents if (folder / "package.xml").is_file()][:1]
        workspace = [next((up for up in package.parents if up.name == "src"), package.parent) for package in own]
        found: dict[str, Path] = {}
        for root in (*self._folders, *own, *workspace, *_listed_folders("ROS_PACKAGE_PATH")):
            found = dict(_packages_below(root)) | found
        return found


class _Arguments(dict[str, str]):
    """xacro's arguments. It notes which names xacro asks for, because xacro ignores a misspelt one."""

    def __init__(self, given: Mapping[str, object]) -> None:
        super().__init__({name: str(value) for name, value in given.items()})
        self.asked: set[str] = set()

    def __contains__(self, name: Any) -> bool:
        self.asked.add(name)
        return super().__contains__(name)

    def __getitem__(self, name: str) -> str:
        self.asked.add(name)
        return super().__getitem__(name)


def _listed_folders(*variables: str) -> list[Path]:
    return [Path(folder) for name in variables for folder in os.environ.get(name, "").split(os.pathsep) if folder]


def _packages_below(root: Path) -> Iterator[tuple[str, Path]]:
    for folder, inner, files in islice(os.walk(root), _MOST_FOLDERS):
        inner[:] = [] if "package.xml" in files else sorted(name for name in inner if not name.startswith("."))
        manifest = Path(folder, "package.xml")
        if manifest.is_file() and (name := re.search(rb"<name>\s*([\w-]+)\s*</name>", read_bytes(manifest))):
            yield name[1].decode(), Path(folder)


def _sdf_in(path: Path) -> Path:
    """A model's folder names its file in model.config, where the newest version of SDF counts."""
    if not os.path.isdir(path):  # noqa: PTH112 (Path's can raise)
        return path
    config = read_bytes(path / "model.config") if (path / "model.config").is_file() else b""
    listed = re.findall(r"<sdf\b([^>]*)>\s*([^<]+?)\s*</sdf>", config.decode("utf-8", "replace"))
    newest = max(listed, key=lambda each: [int(part) for part in re.findall(r"\d+", each[0])], default=None)
    return path / (newest[1] if newest else "model.sdf")


def _parse(data: bytes) -> Element:
    """As leniently as Gazebo, which takes undeclared prefixes, and comments anywhere and with any content."""
    text = re.sub(
        r"<!--.*?(?:-->|\Z)|<\?xml\s[^>]*>",
        lambda comment: "\n" * comment[0].count("\n"),
        data.decode("utf-8-sig", "replace"),
        flags=re.DOTALL,
    )
    if not text.strip():
        raise LidarError("It is empty; give a URDF or SDF file.")
    if "\0" in text:
        raise LidarError("It is not UTF-8 text; save it as UTF-8.")
    if "<!ENTITY" in text:
        raise LidarError("It declares XML entities, which URDF and SDF do not use; remove them.")
    tree, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = tree.start, tree.end, tree.data
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise LidarError(f"Not valid XML: {error}.") from error
    if (root := tree.close()).tag not in ("robot", "sdf"):
        raise LidarError(f"It starts with <{brief(root.tag)}>; a URDF starts with <robot>, and an SDF with <sdf>.")
    return root
