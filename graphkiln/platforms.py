"""The client runs wherever Python does. The service needs POSIX signals, pipes and files."""

import sys

from gpu_core.spec.errors import GraphkilnError


class UnsupportedPlatformError(GraphkilnError):
    code = "unsupported_platform"


def is_windows() -> bool:
    return sys.platform == "win32"


def check_service_can_run() -> None:
    if is_windows():
        raise UnsupportedPlatformError(
            "The service needs Linux, macOS or WSL. Start it there with `graphkiln serve`, and "
            "use it from Windows with --url, or in Python with `Client(url).embed`."
        )
