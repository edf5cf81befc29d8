"""`s3://` and the like, through Arrow's file systems and with the user's own credentials."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from gpu_core.spec.errors import InputError
from graphkiln.client.errors import DownloadError

if TYPE_CHECKING:
    from pyarrow.fs import FileSystem

# A `Path` has left one of the two slashes. One letter before the colon is a drive.
_URL = re.compile(r"(?s)([A-Za-z][A-Za-z0-9+]+):(?://?|\\)([^/\\]*)(.*)")
_LAST = "manifest.json"


def is_url(location: str | Path) -> bool:
    return bool(_URL.fullmatch(str(location)))


def locate(location: str | Path) -> tuple["FileSystem", str]:
    """The file system of a URL or a local path, and the path within it."""
    from pyarrow import ArrowException, fs  # commands start faster without Arrow

    if not (url := _URL.fullmatch(str(location))):
        return fs.LocalFileSystem(), Path(os.path.abspath(location)).as_posix()  # noqa: PTH100
    scheme, bucket, path = url.groups()
    try:
        # Without the path, which may have a glob's `?`, or spaces.
        system, root = fs.FileSystem.from_uri(f"{scheme}://{bucket}/")
    except ArrowException:
        raise InputError(
            f"{location} is not a URL that can be read or written, as those of s3://, gs://, "
            "abfs:// and hdfs:// are. Use a local path."
        ) from None
    return system, posixpath.normpath(posixpath.join(root, path.replace("\\", "/").lstrip("/")))


@contextmanager
def reporting(location: str | Path) -> Iterator[None]:
    """Arrow's errors, as one that says what to check."""
    try:
        yield
    except OSError as error:
        if not is_url(location):
            raise
        raise InputError(
            f"Cannot use {location}: {error}. Check the URL and your credentials; for S3, also "
            "AWS_REGION and AWS_ENDPOINT_URL."
        ) from error


def check_reachable(folder: str | Path) -> None:
    """It writes nothing, so it cannot tell whether writing is allowed."""
    from pyarrow.fs import FileType

    with reporting(folder):
        system, path = locate(folder)
        if system.get_file_info(path).is_file:
            raise InputError(f"{folder} is a file. Name a folder for the results.")
    with suppress(OSError):  # credentials for one folder may not look at its bucket
        if system.get_file_info(path.partition("/")[0] or "/").type == FileType.NotFound:
            raise InputError(f"The bucket of {folder} does not exist. Create it, or check the URL.")


def copy_to(folder: str | Path, files: Sequence[Path]) -> None:
    """The manifest goes last, so a folder that has one is complete."""
    from pyarrow import fs

    try:
        system, path = locate(folder)
        if system.type_name == "local":
            system.create_dir(path)
        for file in sorted(files, key=lambda file: file.name == _LAST):
            fs.copy_files(str(file), f"{path}/{file.name}", destination_filesystem=system)
    except OSError as error:
        raise DownloadError(
            f"Cannot write to {folder}: {error}. The files are kept in {files[0].parent}."
        ) from error
