import io

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from gpu_core.data.datasets import load_dataset, save_dataset
from tests.gpu_core.graphs import embed, random_graph

PEOPLE = pd.DataFrame(
    {
        "id": ["#1", "b", "c", "d", "e", "f"],
        "city": ["Lyon", "Oslo", None, "Oslo", "Lyon, 2e", "Oslo"],
        "notes": [None] * 6,
        "zip": [69, 150, None, 150, 69, 7],
        "label": list("xyxyxy"),
        "age": [None, 20, 30, 40, 50, 60.5],
        "member": [True, False, True, None, True, False],
    }
)
WRITERS = {
    "csv": lambda frame: frame.to_csv(index=False),
    "tsv with NA": lambda frame: frame.assign(age=frame.age.astype(object).fillna("NA")).to_csv(
        sep="\t"
    ),
    "german": lambda frame: frame.to_csv(sep=";", decimal=",", index=False),
    "parquet": lambda frame: frame.astype({"city": "category"}).to_parquet(),
    "json lines": lambda frame: frame.to_json(orient="records", lines=True),
}


def frame_of(vectors):
    found = dict(zip(vectors.columns.to_pylist(), vectors.values.T.tolist(), strict=True))
    for places in () if vectors.categories is None else vectors.categories.T:
        values = [*vectors.category_values.to_pylist(), None]
        found[vectors.category_columns[int(places.max())].as_py()] = [values[at] for at in places]
    return found


def npz(matrix):
    sparse.save_npz(file := io.BytesIO(), matrix)
    return file.getvalue()


@pytest.mark.parametrize("form", WRITERS)
def test_a_table_of_mixed_columns_with_empty_cells(read, small_blocks, tmp_path, form):
    result = read(WRITERS[form](PEOPLE), "vectors", categories="zip, member")
    save_dataset(result.dataset, tmp_path / "saved")
    assert result.ids == list(PEOPLE.id)
    assert frame_of(load_dataset(tmp_path / "saved")) == {
        "age": pytest.approx([40.1, 20, 30, 40, 50, 60.5]),
        "city": ["Lyon", "Oslo", None, "Oslo", "Lyon, 2e", "Oslo"],
        "zip": ["69", "150", None, "150", "69", "7"],
        "member": ["true", "false", "true", None, "true", "false"],
    }
    assert result.read_as["columns"]["categories"] == "city, zip, member"
    assert result.warns("Filled empty cells (1) with their column's mean, in 'age'")
    assert result.warns("Left out empty columns: 'notes'")
    assert result.warns("no part of the vectors: 'label'")


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_named_columns_are_the_only_ones_and_may_be_labels(read, refusal, form):
    content = WRITERS[form](PEOPLE)
    result = read(content, "vectors", columns="label")
    assert frame_of(result.dataset) == {"label": list("xyxyxy")}
    assert (result.dataset.counts.features, result.warnings) == (0, [])
    assert "`categories` option is 'town'" in refusal(content, "vectors", categories="town")


def test_text_that_is_no_category_stays_out(read):
    others = {"essay": ["long " * 30, "text " * 30] * 3, "picture": [b"\xff", b"\xfe"] * 3}
    frame = PEOPLE[["id", "age"]].assign(**others, shop_id=list("aabbcc"))
    result = read(frame.to_parquet(), "vectors")
    assert list(frame_of(result.dataset)) == ["age"]
    assert result.warns("'essay', 'picture', 'shop_id'")


@pytest.mark.parametrize("end", ["\n", ",\n"])
def test_an_empty_column_does_not_turn_the_header_into_a_title(read, end):
    result = read(end.join(["node,x,empty,y", "1,0.5,,2", "2,1.5,,3", "3,2.5,,4", ""]), "vectors")
    assert (result.ids, list(frame_of(result.dataset))) == (["1", "2", "3"], ["x", "y"])


def test_a_column_that_is_mostly_none_is_a_category(read):
    content = "id,x,tier\na,1,none\nb,2,none\nc,3,gold\nd,4,none\n"
    assert frame_of(read(content, "vectors").dataset)["tier"] == ["none", "none", "gold", "none"]


def test_a_category_with_very_many_values_keeps_the_commonest(read):
    shops = np.r_[np.arange(3000), np.arange(1200), 5]
    frame = pd.DataFrame({"id": range(len(shops)), "shop": [f"s{shop}" for shop in shops]})
    result = read(frame.to_csv(index=False), "vectors")
    assert (result.dataset.counts.categories, result.dataset.category_values[0].as_py()) == (
        1000,
        "s5",
    )
    assert result.warns("has 3,000 values. Kept the 1,000 commonest, which fill 48% of the rows")


def test_a_columns_unit_changes_no_neighbour_of_a_table_but_does_in_a_list(read, tmp_path):
    random, graph = np.random.default_rng(0), random_graph(80, 150)
    values = random.normal(3, 1, (80, 4))

    def neighbors(factor, as_list):
        scaled = values * [factor, 1, 1, 1]
        frame = pd.DataFrame(
            {"x": list(scaled)} if as_list else np.where(values < 1.5, None, scaled)
        )
        frame = frame.rename(columns=str).assign(id=graph.ids.to_pylist(), kind=list("abcd") * 20)
        features = read(frame.to_parquet(), "vectors").dataset
        vectors = embed(tmp_path, "cpu", graph, model="sgc", features=features)[2]
        unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        return np.argsort(-unit @ unit.T, axis=1)[:, :10]

    assert np.array_equal(neighbors(1, False), neighbors(1000, False))
    assert not np.array_equal(neighbors(1, True), neighbors(1000, True))


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "dia"])
@pytest.mark.parametrize("dtype", ["?", "i1", "f8"])
def test_a_sparse_matrix_stays_sparse(read, form, dtype):
    dense = np.array([[0, 0, 0, 0, 0], [0, -3, 0, 0, 1], [0, 0, 0, 0, 0]]).astype(dtype)
    result = read(npz(sparse.coo_array(dense).asformat(form)), "vectors")
    assert (result.ids, result.dataset.counts.entries) == (["0", "1", "2"], 2)
    assert np.array_equal(result.dataset.matrix().toarray(), dense)


def test_a_sparse_matrix_is_refused_as_a_dense_one_is(refusal):
    message = refusal(npz(sparse.csr_array([[0, 0], [0, 0], [0, np.nan]])), "vectors")
    assert "row 2 (counting from 0): value 2 of 2 is NaN" in message
    assert "the most is 65,536" in refusal(npz(sparse.coo_array((2, 70_000))), "vectors")
