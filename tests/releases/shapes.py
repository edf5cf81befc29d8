"""JSON Schemas, reduced to the shapes that `compatibility` compares."""

from tests.releases.compatibility import LOWER_BOUNDS, UPPER_BOUNDS

_KEPT = ("enum", *LOWER_BOUNDS, *UPPER_BOUNDS, "pattern", "default")


def shape(schema, definitions=None, required=False):
    definitions = schema.get("$defs", definitions)
    options = _options(schema, definitions)
    types = sorted({option.get("type", "any") for option in options})
    # Of several objects, only the types are kept. Each model's `params` have their own record.
    is_ambiguous = sum("properties" in option for option in options) > 1
    merged = {} if is_ambiguous else {k: v for option in options for k, v in option.items()}
    merged |= schema
    if "const" in merged:
        merged["enum"] = [merged["const"]]
    result = {"type": "|".join(types)} | ({"required": True} if required else {})
    result |= {key: merged[key] for key in _KEPT if merged.get(key) is not None}
    if "properties" in merged:
        result.pop("default", None)  # it repeats the fields' defaults, and grows with them
        result["fields"] = {
            name: shape(field, definitions, name in merged.get("required", ()))
            for name, field in merged["properties"].items()
        }
    for key in ("items", "additionalProperties"):
        if merged.get(key) and isinstance(merged[key], dict):
            result["items"] = shape(merged[key], definitions)
    return result


def group(fields):
    """The shape of a call, a command line or a query string."""
    return {"type": "object", "fields": fields}


def _options(schema, definitions):
    if "$ref" in schema:
        return _options(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in schema:
        return [option for each in schema["anyOf"] for option in _options(each, definitions)]
    return [schema]
