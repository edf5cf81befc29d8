"""The Range header (RFC 9110, section 14)."""

import re

from api.problems import ApiError


def requested_range(header: str | None, size: int) -> range | None:
    """None asks for the whole file, as does any header that is not one well-formed range."""
    match = re.fullmatch(r"bytes=([0-9]{0,19})-([0-9]{0,19})", header or "")
    if not match or match.groups() == ("", ""):
        return None
    first, last = match.groups()
    if first and last and int(last) < int(first):
        return None
    if first:
        wanted = range(int(first), min(int(last or size) + 1, size))
    else:
        wanted = range(max(size - int(last), 0), size)
    if not wanted:
        detail = f"The file has {size} bytes. Ask for a range within them."
        raise ApiError(416, "range_not_satisfiable", detail, {"Content-Range": f"bytes */{size}"})
    return wanted
