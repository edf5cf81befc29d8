"""One spelling for a category's value, whether it comes from text, from Parquet or from JSON."""

import re

_WHOLE_WITH_FRACTION = re.compile(r"-?\d+[.,]0")  # as a data frame with empty cells writes it


def category_name(value: object) -> str:
    """Empty for None."""
    text = "" if value is None else str(value).strip()
    if text.lower() in ("true", "false"):
        return text.lower()
    return text[:-2] if _WHOLE_WITH_FRACTION.fullmatch(text) else text
