"""What is particular to the formats that other libraries write. See test_properties too."""

import io
import threading
import zipfile
from datetime import datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest
from gensim.models import KeyedVectors
from scipy import io as scipy_io
from scipy import sparse

RDF = 'xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:e="urn:"'
XML = {
    "graphml": '<graphml xmlns="http://graphml.graphdrawing.org/xmlns"><graph>'
    '<edge source="a" target="{}"/></graph></graphml>',
    "gexf": '<gexf xmlns="http://gexf.net/1.3"><graph><edges><edge source="a" target="{}"/>'
    "</edges></graph></gexf>",
    "rdfxml": f'<rdf:RDF {RDF}><rdf:Description rdf:about="urn:a"><e:p rdf:resource="urn:{{}}"/>'
    "</rdf:Description></rdf:RDF>",
}
RING = sparse.csc_array(np.roll(np.eye(3), 1, axis=1))


def saved(write):
    write(file := io.BytesIO())
    return file.getvalue()


def matlab(**variables):
    return saved(lambda file: scipy_io.savemat(file, variables, do_compression=True))


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return saved(book.save)


@pytest.mark.parametrize("write", [nx.write_graphml, nx.write_gexf, nx.write_gml])
def test_documents_give_lone_nodes_direction_labels_and_relations(read, refusal, write):
    graph = nx.DiGraph([("b", "a", {"km": 2.5, "relation": "near"})])
    graph.add_nodes_from([("a", {"community": 7}), ("c", {"community": 8})])
    content = saved(lambda file: write(graph, file))
    result = read(content, weight="km")
    assert (result.ids, result.rows, result.total_weight) == (["b", "a", "c"], {("b", "a")}, 2.5)
    assert read(content, "triples").rows == {("b", "near", "a")}
    assert read(content, "labels").rows == {("a", "7"), ("c", "8")}
    assert "'km'" in refusal(content, weight="miles")


def test_gml_may_repeat_edges_and_labels(read):
    nodes = 'node [ id 1 label "é" ] node [ id 2 label "é" ]'
    result = read(f'Creator "x"\ngraph\n[ {nodes} {"edge [ source 1 target 2 value 3 ] " * 2}]')
    assert (result.rows, result.total_weight) == ({("1", "2")}, 6)


def test_pajek_sections(read, refusal):
    text = '% note\n*Network n\n*Vertices 3\n1 "a b"\n2 c\n3 d\n*Arcs\n*Edges\n2 1 c Blue\n'
    assert read(text).rows == {("a b", "c")}
    assert read("*vertices 4\n*arcslist\n3 1 2\n").rows == {("3", "1"), ("3", "2")}
    assert "`directed`" in refusal(text + "*Arcs\n1 3\n")
    assert "line 10" in refusal(text + "1 4\n")
    assert "one Pajek network" in refusal(text + "*Partition p\n*Vertices 3\n1\n1\n2\n")
    assert "matrix_rows" in refusal("*Vertices 999999999999\n*Edges\n1 2\n")


@pytest.mark.parametrize(
    ("text", "total"),
    [
        ("4 2\n2\n1 4\n\n2\n", 2),
        ("% note\n4 2 1\n2 5\n1 5 4 7\n\n% note\n2 7\n", 12),
        ("4 2 011 2\n9 9 2 5\n9 9 1 5 4 7\n9 9\n9 9 2 7\n", 12),
    ],
)
def test_metis(read, refusal, text, total):
    result = read(text)
    assert (result.ids, result.rows) == (list("1234"), {("1", "2"), ("2", "4")})
    assert result.total_weight == total
    assert "declares 3 edges" in refusal(text.replace("4 2", "4 3", 1), format="metis")


def test_metis_is_known_by_its_first_lines(read):
    graph = nx.circulant_graph(4000, [1, 2])
    rows = "".join(" ".join(str(other + 1) for other in graph[node]) + "\n" for node in graph)
    assert read(f"4000 8000\n{rows}", name="ring.graph").dataset.num_edges == 8000
    assert read("3 2\n1 2\n2 3\n", name="edges.graph").read_as["format"] == "table"


@pytest.mark.parametrize(
    "text",
    [
        '@prefix e: <urn:> .\ne:a e:p e:b ; e:name "A" .',
        "\ufeffPREFIX e: <urn:>\ne:graph { e:a e:p e:b }",
        '{"@context": {"p": {"@id": "urn:p", "@type": "@id"}}, "@id": "urn:a", "p": "urn:b"}',
        '<?xml version="1.0"?>\n' + XML["rdfxml"].format("b"),
    ],
)
def test_rdf(read, text):
    assert read(text, "triples").rows == {("urn:a", "urn:p", "urn:b")}


def test_anonymous_nodes_get_the_same_ids_each_time(read):
    ids = read("@prefix e: <urn:> .\n_:x e:p [], [] .", "triples").ids
    assert ids == ["_:x", "_:anonymous1", "_:anonymous2"]


@pytest.mark.parametrize("form", XML)
def test_xml_resolves_no_entities(read, refusal, tmp_path, form):
    kind = "triples" if form == "rdfxml" else "graph"
    (other := tmp_path / "other").write_text("b")
    assert read(XML[form].format("b"), kind).read_as["format"] == form
    for value in ('"b"', f'SYSTEM "{other.as_uri()}"'):
        text = f"<!DOCTYPE x [<!ENTITY e {value}>]>" + XML[form].format("&e;")
        assert "never resolved" in refusal(text, kind)
    late = XML[form].replace(">", '><!DOCTYPE x [<!ENTITY e "b">]>', 1).format("&e;")
    assert "not XML" in refusal(late, kind)


def test_a_workbook_resolves_no_entities(refusal):
    plain = zipfile.ZipFile(io.BytesIO(workbook(edges=[["a", "b"]])))
    with zipfile.ZipFile(file := io.BytesIO(), "w") as changed:
        for name in plain.namelist():
            doctype = b'<!DOCTYPE x [<!ENTITY e "b">]>' * ("sheet2" in name)
            changed.writestr(name, doctype + plain.read(name))
    assert "never resolved" in refusal(file.getvalue())


def test_nothing_that_a_file_names_is_fetched(read, refusal):
    asked = []

    class Recorder(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/x"
        try:
            assert "context" in refusal(f'{{"@context": "{url}", "@id": "urn:a"}}', "triples")
            for form, text in XML.items():
                kind = "triples" if form == "rdfxml" else "graph"
                assert read(f'<!DOCTYPE x SYSTEM "{url}">' + text.format("b"), kind).rows
        finally:
            server.shutdown()
    assert asked == []


def test_a_workbook_has_sheets_and_typed_cells(read, refusal):
    rows = [["user", "item", "time"], [7, 1e15, datetime(1970, 1, 2)]]
    content = workbook(notes=[["a", "b"]], plays=rows)
    assert read(content).warns("`member`")
    result = read(content, "interactions", member="plays")
    assert result.first_rows == [{"user": "7", "item": "1000000000000000", "time": 86400}]
    assert "'plays'" in refusal(content, member="other")


def test_matlab_variables(read, refusal):
    groups = sparse.csc_array([[1, 1], [0, 0], [0, 1]])
    content = matlab(network=RING + RING.T, group=groups, features=np.arange(6).reshape(3, 2))
    graph = read(content)
    assert (graph.total_weight, graph.dataset.directed, graph.warnings) == (3, False, [])
    assert read(content, "labels").rows == {("0", "0"), ("0", "1"), ("2", "1")}
    assert read(content, "vectors").dataset.values[2].tolist() == [4, 5]
    assert read(content, "vectors", member="group").dataset.counts.features == 2
    assert read(matlab(y=[[7], [8]]), "labels").rows == {("0", "7"), ("1", "8")}
    assert read(matlab(Problem={"A": RING, "id": 5})).rows == {("0", "1"), ("1", "2"), ("2", "0")}
    assert "'a', 'b'" in refusal(matlab(a=RING, b=RING))
    assert read(matlab(a=RING, b=RING * 2), member="b").total_weight == 6


def test_json_lines_keep_their_text_and_may_change_from_block_to_block(read, refusal, small_blocks):
    first = '{"src": "2024-01-31", "dst": 7, "weight": 1}\n' * 9
    result = read(first + '{"weight": 0.5, "dst": 8, "src": "b", "note": []}\n', directed=True)
    assert result.weights == {("2024-01-31", "7"): 9, ("b", "8"): 0.5}
    assert read(f'{{"a": {2**64 - 1}, "b": {2**64 - 2}}}').ids == [str(2**64 - 1), str(2**64 - 2)]
    assert "row 10" in refusal(first + '{"src": "b", "weight": 1}\n')
    assert "JSON Lines" in refusal(first + '{"src": \n')


def test_vectors_in_other_formats(read, tmp_path):
    ids, values = ["é", "b"], np.float32([[0.5, 0], [1.5, 10]])
    frame = pd.DataFrame({"id": ids, "vector": values.tolist()})
    keyed = KeyedVectors(2)
    keyed.add_vectors(ids, values)
    keyed.save_word2vec_format(tmp_path / "words", binary=True)
    for content in (
        (tmp_path / "words").read_bytes(),
        frame.to_json(orient="records", lines=True),
        saved(frame.to_feather),
        workbook(cells=[["id", "x", "y"], ["é", 0.5, 0], ["b", 1.5, 10]]),
    ):
        result = read(content, "vectors")
        assert (result.ids, result.dataset.values.tolist()) == (ids, values.tolist())


def test_a_name_in_word2vec_text_may_have_spaces(read):
    result = read("2 2\nNew York City 1 2\nRome 3 4\n", "vectors")
    assert (result.ids, result.dataset.values[0].tolist()) == (["New York City", "Rome"], [1, 2])


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (matlab(a=np.ones((99, 99))), "graph"),
        (workbook(edges=[["a", "b"]] * 999), "graph"),
        (saved(pd.DataFrame({"a": [1] * 9999, "b": 2}).to_feather), "graph"),
        (XML["graphml"].format("b") + " " * 99_999, "graph"),
        ("@prefix e: <urn:> .\n" + "e:a e:p e:b .\n" * 9999, "triples"),
        (b"1 30000\na " + bytes(120_000), "vectors"),
    ],
    ids=["mat", "xlsx", "arrow", "graphml", "turtle", "word2vec"],
)
def test_the_size_limit_holds(refusal, content, kind):
    assert "decompressed_bytes" in refusal(content, kind, limits={"decompressed_bytes": 70_000})
