"""JSON Patch on the fields of a model."""

import copy
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

import jsonpatch
from pydantic import BaseModel, Field, TypeAdapter

from rackwright_common.errors import Invalid, NotAcceptable, did_you_mean
from rackwright_common.http import json_input
from rackwright_common.http.models import Input
from rackwright_common.http.versions import Version, first_versions

Model = TypeVar("Model", bound=BaseModel)


class PatchOperation(Input):
    op: Literal["add", "replace", "remove"]
    path: Annotated[str, Field(pattern=r"^/", max_length=1024)]
    value: Any = None

    @property
    def field(self) -> str:
        return self.path.split("/")[1]


Patch = Annotated[list[PatchOperation], Field(max_length=500)]


def patched(model: type[Model], current: Mapping[Any, Any], patch: Patch, version: Version) -> Model:
    """`model` has the fields that may change. Removing one gives it its default."""
    editable = model.model_fields
    document = {name: current[name] for name in editable if name in current}
    for operation in patch:
        name = operation.field
        if name not in editable:
            raise Invalid(f"{operation.path[:80]}: this cannot be changed." + did_you_mean(name, editable))
        if (first := first_versions(model).get(name, version)) > version:
            raise NotAcceptable(f"{name}: this needs version {first}; the request has {version}.")
        if name not in document:
            default = editable[name].get_default(call_default_factory=True)
            document[name] = None if editable[name].is_required() else default
    return json_input.validate(TypeAdapter(model), applied(document, patch))


def applied(document: Mapping[str, Any], patch: Patch) -> Any:
    changed = copy.deepcopy(document)
    for operation in patch:
        try:
            jsonpatch.apply_patch(changed, [operation.model_dump(exclude_unset=True)], in_place=True)
        except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, TypeError, ValueError):
            absent = "there is nothing at this path"
            problem = absent if operation.op == "remove" else "the path or value is missing"
            raise Invalid(f"{operation.path[:80]}: cannot {operation.op}, because {problem}.") from None
    json_input.check_storable(changed)
    return changed
