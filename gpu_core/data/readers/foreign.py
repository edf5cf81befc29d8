"""Formats that are not read, recognised so that the refusal can say what to upload instead."""

import re

from gpu_core.spec.errors import InputError

_EXPORT = "Export it as an edge list or a CSV table."
_BINARY = {
    rb"\xfd7zXZ\0|7z\xbc\xaf|Rar!\x1a": "compressed in a way that is not read. Use gzip or zstd.",
    rb"\xd0\xcf\x11\xe0": "a spreadsheet workbook. Save the sheet as CSV.",
    rb"\x80[\x02-\x05]": f"a pickle, which is never loaded. {_EXPORT}",
    rb"\x89HDF|ARROW1|MATLAB \d": f"an HDF5, Arrow or MATLAB file. {_EXPORT}",
    rb"(?s).{257}ustar[\0 ]": "a tar archive. Upload the one file that holds the data.",
}
_TEXT = {
    rb"(?i)<(?:\?xml|!doctype|html|graphml|gexf)\b": f"XML or a web page. {_EXPORT}",
    rb'\{\s*"[^"\n]*"\s*:|\[\s*[\[{]': f"JSON. {_EXPORT}",
    rb"(?:(?:Creator|Version) .*\s+)*graph\s*\[": f"GML. {_EXPORT}",
    rb"(?:strict )?(?:di)?graph\b[^\n{,]*\s*\{(?![}'])": f"Graphviz DOT. {_EXPORT}",
    rb"(?i)(?:[%*].*\n)*\*vertices\s": f"a Pajek network. {_EXPORT}",
    rb"(?:c\b.*\n)*p (?:sp|edge|col|max) \d+ \d+": f"a DIMACS graph. {_EXPORT}",
    rb"nodedef>": f"GDF. {_EXPORT}",
    rb"(?:#.*\s+)*(?:@prefix|@base|PREFIX) \S*\s*<": "Turtle. Convert it to N-Triples.",
    rb"version https://git-lfs": "a Git LFS pointer. Fetch the file itself with `git lfs pull`.",
}


def refuse_foreign_bytes(start: bytes) -> None:
    _refuse(_BINARY, start)


def refuse_foreign_text(start: bytes) -> None:
    _refuse(_TEXT, start[:4096].lstrip())


def _refuse(formats: dict[bytes, str], start: bytes) -> None:
    for pattern, what in formats.items():
        if re.match(pattern, start):
            raise InputError(f"The file is {what}")
