"""The API's paths, and their OpenAPI description."""

from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from typing import Annotated, Any
from urllib.parse import unquote

import msgspec
from fastapi import Depends, FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, Response
from pydantic import AwareDatetime

from graphtide.connectors.answers import shapes
from graphtide.connectors.answers.graphs import Graphs
from graphtide.connectors.answers.questions import Answers, Order
from graphtide.connectors.answers.shapes import NotFoundError, Page, Problem, paged
from graphtide.connectors.report.page import render
from graphtide.connectors.server.access import Access
from graphtide.connectors.server.guard import HEADERS, Guard, reply

Offset = Annotated[int, Query(ge=0, le=10**9)]
Limit = Annotated[int, Query(ge=1, le=1000)]
PAGE = 100
PROBLEMS = {
    400: "The Host header is not one of this server's",
    401: "The token is missing or wrong",
    404: "No such thing is known",
    421: "Another worker holds this graph: ask it at `url`",
    422: "A parameter is wrong",
}


def application(graphs: Graphs, access: Access, title: str, elsewhere: Callable[[str], str | None]) -> FastAPI:
    app = FastAPI(
        title="graphtide",
        version=version("graphtide"),
        summary="Who is in a community, since when and why, as of each graph's last closed window.",
        openapi_url="/api/openapi.json",
        docs_url=None,  # those pages load scripts from elsewhere
        redoc_url=None,
        # Paths hold node names, which must not reach whatever collector the environment names.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.add_middleware(Guard, access=access)
    page, kinds = render(title), list[Any]()

    def get(path: str, kind: Any) -> Callable[[Callable[..., Any]], Any]:
        kinds.append(kind)
        outcomes = {200: (kind, "The answer")} | {status: (Problem, text) for status, text in PROBLEMS.items()}
        responses: dict[int | str, dict[str, Any]] = {
            status: {"description": text, "content": {"application/json": {"schema": _schemas([each])[0][0]}}}
            for status, (each, text) in outcomes.items()
        }
        return app.get(f"/api/graphs{path}", responses=responses, response_class=Response)

    async def of_graph(graph: str) -> Answers:
        return graphs.answers(unquote(graph))

    asked = Depends(of_graph)

    @app.get("/", include_in_schema=False)
    async def live_page() -> Response:
        return HTMLResponse(page, headers=HEADERS)

    @app.get("/api/", include_in_schema=False)
    def description() -> Response:
        return reply(app.openapi())

    @app.exception_handler(NotFoundError)
    def not_found(request: Request, error: NotFoundError) -> Response:
        graph = unquote(request.path_params.get("graph", ""))
        if not graphs.holds(graph) and (url := elsewhere(graph)):
            query = request.scope["query_string"].decode("latin-1")
            location = url + request.scope["path"] + f"?{query}" * bool(query)
            return reply(Problem(detail=f"the worker at {url} holds this graph", url=url), 421, {"Location": location})
        return reply(Problem(detail=str(error)), 404)

    @app.exception_handler(RequestValidationError)
    async def refused(request: Request, error: RequestValidationError) -> Response:
        return reply(Problem(detail="; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())), 422)

    # Look-ups are brief and run in the server's own thread. The rest are plain functions, which get a pool.

    @get("", Page[shapes.Graph])
    def list_graphs(offset: Offset = 0, limit: Limit = PAGE) -> Response:
        """The graphs that this worker holds, by name."""
        names, found = paged(graphs.names(), offset, limit), []
        for name in names.items:
            with suppress(NotFoundError):  # handed over meanwhile
                found.append(graphs.summary(name))
        return reply(Page(items=found, total=names.total, next=names.next))

    @get("/{graph}", shapes.Graph)
    async def get_graph(answers: Answers = asked) -> Response:
        return reply(answers.graph())

    @get("/{graph}/communities", Page[shapes.Summary])
    def list_communities(answers: Answers = asked, offset: Offset = 0, limit: Limit = PAGE) -> Response:
        """Largest first."""
        return reply(paged(answers.communities(), offset, limit))

    @get("/{graph}/rings", Page[shapes.Summary])
    def list_rings(answers: Answers = asked, offset: Offset = 0, limit: Limit = PAGE) -> Response:
        """Highest score first."""
        return reply(paged(answers.communities("ring"), offset, limit))

    @get("/{graph}/seeds", Page[shapes.Summary])
    def list_seeds(answers: Answers = asked, offset: Offset = 0, limit: Limit = PAGE) -> Response:
        """Largest first."""
        return reply(paged(answers.communities("seed"), offset, limit))

    @get("/{graph}/communities/{community:path}", shapes.Community)
    async def get_community(community: str, answers: Answers = asked) -> Response:
        """A community such as `c7`, a ring such as `ring:r3`, or the community of a seed such as `seed:alice`."""
        return reply(answers.community(unquote(community)))

    @get("/{graph}/nodes", Page[str])
    def list_nodes(answers: Answers = asked, search: str = "", offset: Offset = 0, limit: Limit = PAGE) -> Response:
        """The names that hold `search` in any case, shortest first."""
        return reply(answers.search(search, offset, limit))

    @get("/{graph}/nodes/{node:path}", shapes.Node)
    async def get_node(node: str, answers: Answers = asked) -> Response:
        return reply(answers.node(unquote(node)))

    @get("/{graph}/phases", Page[shapes.Phase])
    async def list_phases(answers: Answers = asked, offset: Offset = 0, limit: Limit = PAGE) -> Response:
        """Newest first."""
        return reply(paged(answers.phases()[::-1], offset, limit))

    @get("/{graph}/events", Page[shapes.Entry])
    def list_events(
        answers: Answers = asked,
        types: Annotated[str, Query(description="Types or their beginnings, with commas: `ring,phase.change`")] = "",
        order: Order = "time",
        until: Annotated[AwareDatetime | None, Query(description="Keeps pages still while new events come")] = None,
        offset: Offset = 0,
        limit: Limit = PAGE,
    ) -> Response:
        """Recent events: newest first, or by score with each ring once."""
        return reply(answers.events(types, order, until, offset, limit))

    @get("/{graph}/events/{event}", shapes.Case)
    def get_case(event: str, answers: Answers = asked) -> Response:
        return reply(answers.case(unquote(event)))

    @get("/{graph}/timeline", shapes.Timeline)
    def get_timeline(answers: Answers = asked) -> Response:
        return reply(answers.timeline)

    @get("/{graph}/embedding", list[shapes.Point])
    def get_embedding(answers: Answers = asked) -> Response:
        return reply(answers.embedding)

    described = app.openapi()
    token = {"token": {"type": "http", "scheme": "bearer"}}
    described["components"] = {"schemas": _schemas([*kinds, Problem])[1], "securitySchemes": token}
    described["security"] = [{"token": []}] if access.token else []
    return app


def _schemas(kinds: list[Any]) -> tuple[tuple[dict[str, Any], ...], dict[str, Any]]:
    return msgspec.json.schema_components(kinds, ref_template="#/components/schemas/{name}")
