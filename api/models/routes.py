from typing import Any, get_args

from fastapi import APIRouter
from pydantic import BaseModel

from api.pages import Page, ThePager
from gpu_core.catalog import MODELS, task_of
from gpu_core.spec.spec import Preset

router = APIRouter(prefix="/v1/models", tags=["models"])


class Model(BaseModel, use_attribute_docstrings=True):
    name: str
    summary: str
    dataset_kinds: list[str]
    params: dict[str, Any]
    """The JSON Schema of each of its `params`, by name."""

    presets: list[str]
    unused: list[str]
    """Fields and sections of a spec that it refuses or ignores."""


@router.get("")
def list_models(pager: ThePager) -> Page[Model]:
    items = [
        Model(
            name=name,
            summary=model.summary,
            dataset_kinds=list(task_of(name).dataset_kinds),
            params=model.params.model_json_schema()["properties"],
            presets=list(get_args(Preset)),
            unused=[*task_of(name).unused, *([] if task_of(name).takes_features else ["features"])],
        )
        for name, model in MODELS.items()
    ]
    return pager.of_items(items, key="name")
