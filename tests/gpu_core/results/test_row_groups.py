import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gpu_core.results.row_groups import write_row_groups


@pytest.mark.parametrize("sizes", [[1], [3, 70_000, 1], [2] * 140])
@pytest.mark.parametrize("columns", [1, 16])
def test_the_file_has_the_bytes_of_one_written_in_turn(tmp_path, sizes, columns):
    random = np.random.default_rng(0)

    def table(rows):
        numbers = random.normal(size=3 * rows).astype(np.float32)
        vectors = {f"v{i}": pa.FixedSizeListArray.from_arrays(numbers, 3) for i in range(columns)}
        return pa.table({"id": [f"é{n}" * (n % 90) for n in range(rows)], **vectors})

    tables, options = list(map(table, sizes)), {"write_statistics": ["id"]}
    with (tmp_path / "ours").open("wb") as file:
        write_row_groups(file, [lambda each=each: each for each in tables], 3, **options)
    plain = {"use_dictionary": False, "write_page_index": False, **options}
    with pq.ParquetWriter(tmp_path / "theirs", tables[0].schema, **plain) as writer:
        for each in tables:
            writer.write_table(each)
    assert (tmp_path / "ours").read_bytes() == (tmp_path / "theirs").read_bytes()
