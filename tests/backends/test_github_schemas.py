"""Holds the stand-in, and our requests, to the schemas that GitHub publishes on npm."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest

from agentctx.backends.github import GitHubBackend
from agentctx.errors import Error
from support.github_server import STORE, hub_fixture

hub = hub_fixture

MODULES = os.environ.get("OCTOKIT_SCHEMAS")
pytestmark = pytest.mark.skipif(not MODULES, reason="run by `nox -s schemas`")

ROUTES = {
    r"/user": "/user",
    r"/user/repos": "/user/repos",
    r"/orgs/[^/]+": "/orgs/{org}",
    r"/orgs/[^/]+/repos": "/orgs/{org}/repos",
    r"/repos/[^/]+/[^/]+|/repositories/\d+": "/repos/{owner}/{repo}",
    r"/repos/.+/git/trees/HEAD": "/repos/{owner}/{repo}/git/trees/{tree_sha}",
}


@pytest.fixture
def exchanges(hub, monkeypatch):
    backend = GitHubBackend()
    for number in range(101):
        hub.add(f"octo/r{number}")
    for owner in ("octo", "acme"):
        hub.add(f"{owner}/store", STORE)
        for hub.has_graphql in (True, False):
            list(backend.candidates(backend.account(owner).owner))
        for name in ("new", "new"):
            with suppress(Error):
                backend.create(owner, name)
    hub.rename("octo/r0", "octo/renamed")
    for name in ("octo/store", "octo/r0", "octo/absent"):
        with suppress(Error):
            backend.is_store(backend.inspect(name))
    hub.scopes = "gist"
    for owner in ("octo", "acme"):
        with suppress(Error):
            backend.create(owner, "denied")
    monkeypatch.setenv("GH_TOKEN", "revoked")
    with suppress(Error):
        backend.account(None)
    return hub.exchanges


def with_nulls(node):
    """OpenAPI 3.0 says `nullable`, which JSON Schema does not know."""
    return {"anyOf": [{"type": "null"}, node]} if node.get("nullable") is True else node


def test_rest_requests_and_replies_fit_the_openapi_description(exchanges):
    from jsonschema import Draft4Validator

    text = Path(MODULES, "@octokit/openapi/generated/api.github.com.json").read_text()
    description = json.loads(text, object_hook=with_nulls)
    components = description["components"]

    def resolved(node, kind):
        return components[kind][node["$ref"].rpartition("/")[2]] if "$ref" in node else node

    def check(value, schema):
        Draft4Validator({"allOf": [schema], "components": components}).validate(value)

    seen = set()
    for method, target, body, status, data in exchanges:
        if target == "/api/graphql":
            continue
        path = urlsplit(target).path.removeprefix("/api/v3")
        (route,) = [route for pattern, route in ROUTES.items() if re.fullmatch(pattern, path)]
        operation = description["paths"][route][method.lower()]
        parameters = [resolved(each, "parameters") for each in operation.get("parameters", [])]
        for name, value in parse_qsl(urlsplit(target).query):
            (schema,) = [each["schema"] for each in parameters if each["name"] == name]
            check(int(value) if value.isdigit() else value, schema)
        if body:
            schema = operation["requestBody"]["content"]["application/json"]["schema"]
            check(body, {**schema, "additionalProperties": False})
        response = resolved(operation["responses"][str(status)], "responses")
        check(data, response["content"]["application/json"]["schema"])
        seen |= {route, status}
    assert seen == {*ROUTES.values(), 200, 201, 301, 401, 403, 404, 409, 422}


def test_graphql_queries_and_replies_fit_the_schema(exchanges):
    import graphql

    published = json.loads(Path(MODULES, "@octokit/graphql-schema/schema.json").read_text())
    schema = graphql.build_client_schema(published.get("data", published), assume_valid=True)
    answered = [
        (body, data) for _, path, body, status, data in exchanges if (path, status) == ("/api/graphql", 200)
    ]
    assert len(answered) == 3
    for body, reply in answered:
        # Executing the query over the reply gives it back only if it has the very fields and types asked for.
        result = graphql.graphql_sync(
            schema,
            body["query"],
            reply["data"],
            variable_values=body["variables"],
            field_resolver=lambda source, info, **_: source[info.path.key],
        )
        assert (result.errors, result.data) == (None, reply["data"])
