"""What the client raises."""

from gpu_core.spec.errors import GraphkilnError, InputError


class ServiceError(GraphkilnError):
    """The service turned a request down, or reports that a dataset or a job has failed."""

    def __init__(self, code: str, detail: str, status: int | None = None) -> None:
        super().__init__(detail)
        self.code = code
        self.status = status


class NoFileError(InputError, FileNotFoundError):
    pass


class UnreachableError(GraphkilnError):
    code = "unreachable"


class DownloadError(GraphkilnError):
    code = "download_failed"
