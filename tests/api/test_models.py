from gpu_core.catalog import MODELS


def test_models_are_listed_with_their_parameters(service):
    models = {model["name"]: model for model in service.read("/v1/models")["items"]}
    assert list(models) == list(MODELS)
    assert models["node2vec"]["params"]["p"]["default"] == 1
    second = service.read("/v1/models", limit=1, cursor=service.read("/v1/models", limit=1)["next"])
    assert [model["name"] for model in second["items"]] == list(MODELS)[1:2]
