"""Writing a file whole or not at all."""

import os
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import LidarError


def local_file(file: str | Path) -> Path:
    """Omniverse paths may be Nucleus URLs, which `Path` would turn into a local folder named "omniverse:"."""
    if re.match(r"[a-zA-Z][\w+.-]+:/", os.fspath(file)):
        raise LidarError(f"{file} is a URL, and only local files are read and written. Use a local copy.")
    return Path(file)


@contextmanager
def replacing(file: str | Path) -> Iterator[Path]:
    """Yield a path to write to, beside `file` and with its suffix; on success it becomes `file`."""
    destination = Path(os.path.realpath(local_file(file)))  # a link keeps pointing at the new content
    draft = destination.with_name(f".{os.urandom(6).hex()}{Path(file).suffix}")
    try:
        # A rename ignores the mode, by which Perforce, for one, marks a file that is not checked out.
        if destination.is_file() and not destination.stat().st_mode & stat.S_IWUSR:
            raise LidarError(f"Cannot write {file}, which is read-only. Make it writable, or choose another path.")
        destination.parent.mkdir(parents=True, exist_ok=True)
        draft.touch()
        try:
            yield draft
            if destination.exists():
                shutil.copymode(destination, draft)
            draft.replace(destination)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise LidarError(f"Cannot write {file}: {error.strerror or error}. Choose another path.") from error
