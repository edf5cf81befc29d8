"""Turtle, TriG, N3, RDF/XML and JSON-LD, through Oxigraph, which fetches nothing that they name."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import compress, count, islice
from typing import Any

import numpy as np
import pyarrow as pa

from gpu_core.data.readers.formats.ntriples import LITERALS
from gpu_core.data.readers.formats.xml import refuse_entities
from gpu_core.data.readers.lines import Lines
from gpu_core.data.readers.rows import Rows, interleave
from gpu_core.data.readers.source import Source, library_errors
from gpu_core.spec.errors import InputError

_BATCH = 2**16
_RANDOM_LABEL = re.compile("[0-9a-f]{24,32}")
_FORMS = {
    "turtle": ("Turtle", "TRIG"),  # which adds named graphs to Turtle
    "n3": ("N3", "N3"),
    "rdfxml": ("RDF/XML", "RDF_XML"),
    "jsonld": ("JSON-LD", "JSON_LD"),
}


def read_rdf(source: Source, _: object) -> Iterator[Rows]:
    import pyoxigraph as ox

    title, form = _FORMS[source.read_as["format"]]
    anonymous: dict[str, int] = defaultdict(count(1).__next__)

    def name(term: Any) -> str:
        if not isinstance(term, ox.BlankNode):
            return term.value if isinstance(term, ox.NamedNode) else str(term)
        # The parser draws a label for `[]`, and the same file must give the same ids.
        is_drawn = _RANDOM_LABEL.fullmatch(term.value)
        return f"_:anonymous{anonymous[term.value]}" if is_drawn else str(term)

    remedy = "Correct it." + " A context has to be in the file itself." * (form == "JSON_LD")
    with library_errors(title, remedy):
        if form == "RDF_XML":
            with source.open() as stream:
                refuse_entities(stream)
        with source.open() as stream:
            stream.read(3 * source.start.startswith(b"\xef\xbb\xbf"))
            quads, done = ox.parse(stream, getattr(ox.RdfFormat, form), lenient=True), 0
            while batch := [tuple(quad)[:3] for quad in islice(quads, _BATCH)]:
                numbers, done = done + 1 + np.arange(len(batch)), done + len(batch)
                lines = Lines(pa.nulls(len(batch)), numbers, "triple")
                literal = np.array([isinstance(each[2], ox.Literal) for each in batch])
                lines.totals(source, literal, LITERALS)
                links = list(compress(batch, ~literal))
                heads, relations, tails = (
                    pa.array([name(each[at]) for each in links], pa.string()) for at in range(3)
                )
                yield Rows(lines.at(~literal, heads), interleave(heads, tails), relations)
    if not done:
        raise InputError(f"The {title} file has no triples. Check that it is the right file.")
