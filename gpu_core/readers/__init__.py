"""Files to datasets. `read.read_dataset` is the way in."""
