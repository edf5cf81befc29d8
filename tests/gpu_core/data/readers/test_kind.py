import gzip

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from gpu_core.data.readers.kind import holds_edges
from gpu_core.data.readers.options import ReadOptions

PAIRS = pd.DataFrame([(1, 2), (1, 3), (2, 3), (3, 7)])

EDGES = {
    "numbers": "1\t2\n1\t3\n2\t3\n",
    "weighted": "1 2 0.5\n1 3 1.5\n2 3 2\n",
    "snap": gzip.compress(b"# Nodes: 3\n# FromNodeId\tToNodeId\n1\t2\n1\t3\n"),
    "words": "ann,bob,2.5\nbob,cy,1\n",
    "spreadsheet": "\ufeffFriends;\r\n;\r\nnode_1;node_2\r\n1;2\r\n1;3\r\n2;3\r\n",
    "gephi": "Source,Target,Type,Id,Weight\n1,2,Directed,0,1.5\n2,3,Directed,1,1\n",
    "pandas": PAIRS.set_axis(["user_id", "item_id"], axis=1).to_csv(),
    "parquet": PAIRS.set_axis(["src", "dst"], axis=1).to_parquet(),
    "matrix market": "%%MatrixMarket matrix coordinate pattern general\n2 2 1\n1 2\n",
}
VECTORS = {
    "fractions": "0.5 1.5\n2.5 3\n",
    "numbered": "0 0.5 1.5\n1 2.5 3.5\n2 4.5 5.5\n",
    "named": "ann,1,2\nbob,3,4\n",
    "pixels": "7 0 1 5\n3 2 3 5\n9 4 5 5\n",
    "coordinates": PAIRS.set_axis(["x", "y"], axis=1).to_csv(index=False),
    "measures": PAIRS.set_axis(["height", "age"], axis=1).to_csv(index_label="id"),
    "word2vec": "2 2\na 0.5 1.5\nb 2.5 3.5\n",
    "lists": 'id,vector\na,"[1, 2]"\nb,"[3, 4]"\n',
    "parquet lists": pd.DataFrame({"id": ["a", "b"], "vector": [[1, 2], [3, 4]]}).to_parquet(),
    "empty": "",
}


@pytest.fixture
def is_graph(tmp_path):
    def is_graph(content, **options):
        path = tmp_path / "data"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return holds_edges(path, ReadOptions(**options))

    return is_graph


@pytest.mark.parametrize("form", EDGES)
def test_edge_lists_are_graphs(is_graph, form):
    assert is_graph(EDGES[form])


@pytest.mark.parametrize("form", VECTORS)
def test_other_files_are_not(is_graph, form):
    assert not is_graph(VECTORS[form])


def test_an_array_of_whole_numbers_is_not(tmp_path):
    np.save(path := tmp_path / "pairs.npy", PAIRS)
    assert not holds_edges(path, ReadOptions())


@pytest.mark.parametrize("columns", [2, 3])
def test_a_matlab_matrix_is_a_graph_if_it_is_square(tmp_path, columns):
    savemat(path := tmp_path / "data.mat", {"a": np.ones((3, columns))})
    assert holds_edges(path, ReadOptions()) == (columns == 3)


def test_an_option_of_one_kind_settles_it(is_graph):
    assert not is_graph(EDGES["numbers"], id="none")
    assert is_graph(VECTORS["pixels"], source="1", target="2")
