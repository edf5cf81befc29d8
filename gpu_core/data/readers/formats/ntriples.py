"""N-Triples, and N-Quads without their graph names."""

import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.data.readers.lines import matches
from gpu_core.data.readers.rows import Rows, interleave
from gpu_core.data.readers.source import Source
from gpu_core.data.readers.text import read_blocks, split_lines

FIRST_STATEMENT = re.compile(
    rb"(?:[ \t]*+(?:#[^\n]*+)?\n)*+[ \t]*(?:<[^>\n]*>|_:\S+)[ \t]*<[^>\n]*>[^\n]*\.[ \t]*(?:#|\n)"
)
LITERALS = "Left out statements whose object is a literal ({})."

_IRI = "<[^<>]*>"
_NODE = rf'(?:{_IRI}|_:[^\s<>"]*[^\s<>".])'
_LITERAL = rf'"(?:[^"\\]|\\.)*"(?:@[-\w]+|\^\^{_IRI})?'
_END = rf"\s*{_NODE}?\s*\.\s*(?:#.*)?$"
_LINK = rf"^\s*(?P<head>{_NODE})\s*(?P<relation>{_IRI})\s*(?P<tail>{_NODE}){_END}"
_ATTRIBUTE = rf"^\s*{_NODE}\s*{_IRI}\s*{_LITERAL}{_END}"
_ESCAPE = re.compile(
    r"\\(?:u|U0000)(?![dD][89a-fA-F])([0-9a-fA-F]{4})|\\U00((?:0[1-9a-fA-F]|10)[0-9a-fA-F]{4})"
)


def read_ntriples(source: Source, _: object) -> Iterator[Rows]:
    source.read_as["encoding"] = source.options.encoding or "utf-8"
    for block in read_blocks(source, allow_nul=True):  # a literal may have one
        lines = split_lines(block)
        lines = lines.select(~matches(lines.text, r"^\s*(?:#|$)"))
        literal = matches(lines.text, _ATTRIBUTE)
        lines.totals(source, literal, LITERALS)
        lines = lines.select(~literal)
        terms = pc.extract_regex(lines.text, _LINK)
        lines.refuse(
            terms.is_null().to_numpy(zero_copy_only=False),
            "it is not `<subject> <predicate> <object> .` For Turtle, set `format` to `turtle`.",
        )
        head, relation, tail = (_name(term) for term in terms.flatten())
        yield Rows(lines, interleave(head, tail), relation)


def _name(terms: pa.Array) -> pa.Array:
    names = pc.ascii_trim(terms, "<>")
    escaped = pc.match_substring(names, "\\")
    if not escaped.true_count:
        return names
    joined = "\0".join(names.filter(escaped).to_pylist())
    plain = _ESCAPE.sub(lambda code: chr(int(code[1] or code[2], 16) or 0xFFFD), joined)
    return pc.replace_with_mask(names, escaped, pa.array(plain.split("\0")))
