"""The life of a dataset or a job: submitted, claimed, leased, ended and cleaned up."""
