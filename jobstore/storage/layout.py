"""The keys in storage. Each attempt has keys of its own, so a stale one overwrites nothing."""

UPLOAD_FILE = "file"


def is_job(work_id: str) -> bool:
    return work_id.startswith("job_")


def work_folder(work_id: str) -> str:
    return f"{'jobs' if is_job(work_id) else 'datasets'}/{work_id}"


def work_id(key: str) -> str:
    return key.split("/")[1]


def upload_folder(dataset_id: str) -> str:
    return f"{work_folder(dataset_id)}/upload"


def attempt_prefix(work_id: str, attempt: int) -> str:
    return f"{work_folder(work_id)}/{attempt}-"


def result_folder(work_id: str, attempt: int) -> str:
    return f"{attempt_prefix(work_id, attempt)}result"


def checkpoint_folder(work_id: str, attempt: int, number: int) -> str:
    return f"{attempt_prefix(work_id, attempt)}checkpoint-{number}"


def scratch_name(work_id: str, attempt: int, member: int = 0) -> str:
    return f"{work_id}.{attempt}.{member}"


def copy_name(work_id: str, token: str) -> str:
    """A scratch folder with copies of a dataset or a job, for queries."""
    return f"{work_id}-{token}"
