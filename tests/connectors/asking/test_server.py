"""The API over HTTP, against its own OpenAPI description."""

import http.client
import json
from contextlib import closing
from urllib.parse import quote, urlencode, urlsplit

import jsonschema
import msgspec
import pytest
from openapi_spec_validator import validate

from graphtide import InputError
from graphtide.connectors.server.access import Access
from support.story import HOSTILE, OTHER_GRAPH, first, tracked

TOKEN = "a-token-of-enough-length"


def ask(server, path, method="GET", **headers):
    with closing(http.client.HTTPConnection(urlsplit(server.url).netloc, timeout=60)) as connection:
        connection.request(method, path, headers=headers)
        reply = connection.getresponse()
        body = reply.read()
        return reply.status, json.loads(body) if "json" in reply.headers["Content-Type"] else body


def test_every_path_answers_as_it_is_described(served):
    server = served(tracker := tracked())
    _, description = ask(server, "/api/openapi.json")
    validate(description)
    server.locate = {"far": "http://127.0.0.1:1"}.get
    values = {
        "{community}": [first("community.merge").absorbed[0], "c1", "ring:r1", f"seed:{HOSTILE[1]}"],
        "{node}": HOSTILE,
        "{event}": {each.event.type: each.event.id for each in tracker.list_events(graph="default")}.values(),
    }

    def check(template, status, graph="default", value="", **query):
        path = template.replace("{graph}", quote(graph, safe="")).split("{")[0] + quote(value, safe="")
        found, body = ask(server, f"{path}?{urlencode(query)}")
        assert found == status, (path, body)
        schema = description["paths"][template]["get"]["responses"][str(status)]["content"]["application/json"][
            "schema"
        ]
        jsonschema.Draft202012Validator(schema | {"components": description["components"]}).validate(body)
        return body

    assert len(description["paths"]) == 13
    for template, operations in description["paths"].items():
        assert list(operations) == ["get"]
        for value in values.get(last := template.rpartition("/")[2], [""]):
            body = check(template, 200, value=value)
            assert last != "{node}" or body["node"] == value
        if "{graph}" in template:
            check(template, 404, "absent", "x" * (last in values))
            assert check(template, 421, "far", "x" * (last in values))["url"] == "http://127.0.0.1:1"
            check(template, 404 if last in values else 200, OTHER_GRAPH, "x" * (last in values))
        if "limit" in [each["name"] for each in operations["get"].get("parameters", [])]:
            assert check(template, 422, limit=0)["detail"].startswith("limit: ")
            whole, items, offset = check(template, 200, limit=1000), [], 0
            while offset is not None:
                page = check(template, 200, offset=offset, limit=whole["total"] // 3 + 1)
                items, offset = items + page["items"], page["next"]
            assert items == whole["items"] != []
    same = json.loads(msgspec.json.encode(tracker.community("c1", "default")))
    assert ask(server, "/api/graphs/default/communities/c1") == (200, same)


def test_only_those_who_may_ask_get_an_answer(served):
    tracker = tracked(until=3)
    server = served(tracker)
    assert ask(server, "/api/graphs", Host="localhost:1")[0] == 200
    assert {ask(server, path, Host="rebound.example")[0] for path in ("/", "/api/graphs")} == {400}
    assert ask(server, "/api/graphs", "POST")[0] == 405

    server = served(tracker, token=TOKEN)
    for header, status in [("", 401), ("Bearer wrong", 401), ("Bearer é", 401), (f"Bearer {TOKEN}", 200)]:
        assert ask(server, "/api/graphs/default/nodes", Authorization=header)[0] == status
    assert [ask(server, path)[0] for path in ("/", "//api/graphs", "/%61pi/graphs")] == [200, 401, 401]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["0.0.0.0:8080"], "would show node names"),
        (["[::]:8080"], "would show node names"),
        (["8080", "https://graphtide.example"], "would show node names"),
        (["8080", None, "short"], "at least 16"),
        (["8080", "graphtide.example", TOKEN], "--serve-url takes"),
        (["localhost"], "takes HOST:PORT"),
    ],
)
def test_an_unsafe_or_unreadable_address_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        Access(*arguments)
