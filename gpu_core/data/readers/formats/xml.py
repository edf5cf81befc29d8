"""The check that XML passes before a library sees it."""

from contextlib import suppress
from typing import IO
from xml.parsers import expat

from gpu_core.spec.errors import InputError


class _ReachedRootError(Exception):
    pass


def refuse_entities(stream: IO[bytes]) -> None:
    """An entity can name another file, or expand without bound. Raises ValueError if not XML.

    Entities are declared inside the DOCTYPE, which stands before the root element.
    """

    def check_doctype(_name: str, _url: str | None, _id: str | None, declares: bool) -> None:
        if declares:
            raise InputError(
                "The XML has a DOCTYPE that declares entities or the like, which are never "
                "resolved. Write them out first, such as with `xmllint --noent --dropdtd`."
            )

    def stop(*_: object) -> None:
        raise _ReachedRootError

    parser = expat.ParserCreate()
    parser.StartDoctypeDeclHandler, parser.StartElementHandler = check_doctype, stop
    try:
        with suppress(_ReachedRootError):
            parser.ParseFile(stream)
    except (expat.ExpatError, LookupError) as error:
        raise ValueError(f"it is not XML: {error}") from error
