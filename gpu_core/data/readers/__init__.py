"""Files to datasets. `read.read_dataset` is the way in.

`guess` works out the format and the layout, and `registry` has the reader for each, from `formats`
or `vectors`. Bytes (`streams`) become blocks of `text`, then `lines`, `cells` and a table's `body`.
Names become numbers in `rows`, and `build` sorts those into a dataset, within the memory
that `data.context` shares out.
"""
