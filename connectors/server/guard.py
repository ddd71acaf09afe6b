"""What every request passes before it is routed."""

import msgspec
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from graphtide.connectors.answers.shapes import Problem
from graphtide.connectors.server.access import Access

HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", "X-Frame-Options": "DENY"}


def reply(answer: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(answer), status, HEADERS | (headers or {}), "application/json")


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, app = Headers(scope=scope), self._app
        # Routed as it was sent, so that an escaped slash stays part of a name.
        scope["path"] = scope["raw_path"].decode("latin-1")
        if not self._access.knows_host(headers.get("host", "")):
            app = reply(Problem(detail="this server does not go by that Host: name it in --serve-url"), 400)
        elif scope["path"] != "/" and not self._access.admits(headers.get("authorization", "")):  # the page has no data
            problem = Problem(detail="send the token as `Authorization: Bearer TOKEN`")
            app = reply(problem, 401, {"WWW-Authenticate": "Bearer"})
        await app(scope, receive, send)
