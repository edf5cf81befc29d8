"""What the OpenAPI document has beyond that which FastAPI derives from the routes."""

from typing import Any, get_args

from api.examples import BODIES
from api.problems import Problem
from gpu_core.data.readers.options import Kind, ReadOptions, is_useful


def completed(document: dict[str, Any]) -> dict[str, Any]:
    document["components"]["schemas"]["Problem"] = Problem.model_json_schema()
    operations = {
        operation["operationId"]: operation
        for path in document["paths"].values()
        for operation in path.values()
    }
    for name, bodies in BODIES.items():
        examples = {title: {"summary": title, "value": body} for title, body in bodies.items()}
        operations[name]["requestBody"]["content"]["application/json"]["examples"] = examples
    for parameter in operations["upload_dataset"]["parameters"]:
        if parameter["name"] in ReadOptions.model_fields:
            kinds = [kind for kind in get_args(Kind) if is_useful(parameter["name"], kind)]
            parameter["schema"]["x-kinds"] = kinds
    return document
