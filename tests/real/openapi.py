"""Checks each request that the fake GitHub logged against GitHub's OpenAPI description.

openapi.py DEREFERENCED_DESCRIPTION.json REQUESTS.jsonl
"""

import json
import re
import sys
from urllib.parse import parse_qsl

from openapi_schema_validator import OAS30Validator


def pattern_of(template):
    """The name of a branch or a ref may have slashes."""
    return re.sub(r"\{.*?\}", "[^/]+", re.sub(r"\{(branch|ref)\}$", ".+", template))


def check(paths, request):
    method = request["method"].lower()
    matching = [
        template
        for template, operations in paths.items()
        if method in operations and re.fullmatch(pattern_of(template), request["path"])
    ]
    assert matching, f"no such operation: {method} {request['path']}"
    # `commits/{ref}` matches `commits/REF/check-runs` too, so the longest fixed text decides.
    template = max(matching, key=lambda template: len(re.sub(r"\{.*?\}", "", template)))
    operation = paths[template][method]
    parameters = {it["name"]: it["schema"] for it in operation.get("parameters", []) if it["in"] == "query"}
    for name, value in parse_qsl(request["query"]):
        OAS30Validator(parameters[name]).validate(int(value) if parameters[name]["type"] == "integer" else value)
    if request["body"] is not None:
        schema = operation["requestBody"]["content"]["application/json"]["schema"]
        # The validator would follow the discriminator to a component that dereferencing removed.
        schema.pop("discriminator", None)
        OAS30Validator(schema).validate(request["body"])
        unknown = set(request["body"]) - set(schema.get("properties", request["body"]))
        assert not unknown, f"{method} {template} takes no {unknown}"
    return method, template


with open(sys.argv[1]) as description, open(sys.argv[2]) as log:
    all_paths = json.load(description)["paths"]
    requests = set(log)
operations_used = {check(all_paths, json.loads(line)) for line in requests}
assert len(operations_used) > 10, "too few requests were logged"
print(f"{len(requests)} different requests, to {len(operations_used)} operations, are valid")
