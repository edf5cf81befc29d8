"""Files to datasets. `read.read_dataset` is the way in.

`detect` picks a reader from `formats` or `vectors`. Text goes from blocks (`text`) to `lines` to
`cells`, and `tables` works out what the columns mean. Names become numbers in `rows`, and `build`
sorts those into a dataset.
"""
