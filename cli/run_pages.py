"""The parts of `graphtide run` that show things: the report and the server."""

import os
import time
from contextlib import ExitStack
from pathlib import Path

from graphtide.cli.loading import importing
from graphtide.cli.run_session import Session, stopping_on_signals
from graphtide.core.errors import InputError


def open_pages(session: Session, stack: ExitStack) -> None:
    arguments = session.arguments
    if not (arguments.report or arguments.serve):
        session.note("--nodes has no effect without --report or --serve.")
        return
    with importing():
        from graphtide.connectors.answers.attributes import Attributes
        from graphtide.connectors.report import Report, title_of

    title, attributes = title_of(arguments.input), Attributes.read(arguments.nodes)
    if arguments.report:
        session.report = Report(title, attributes=attributes)
    if arguments.serve:
        from graphtide.connectors.server import Server
        from graphtide.connectors.server.access import TOKEN_VARIABLE, Access

        token = _read_token(arguments.serve_token_file) or os.environ.get(TOKEN_VARIABLE) or None
        session.server = Server(Access(arguments.serve, arguments.serve_url, token), attributes, title)
        stack.callback(session.server.close)
        session.note(f"Serving the page and the API at {session.server.url}/")
        if session.metrics:
            session.metrics.page(session.server.url)


def serve_until_stopped(session: Session, url: str) -> None:
    with stopping_on_signals(session):
        session.note(f"The input has ended. Serving at {url}/ until Ctrl-C.")
        while session.stop_signal is None:
            session.beat()
            time.sleep(0.1)


def _read_token(path: str | None) -> str | None:
    if path is None:
        return None
    try:
        token = Path(path).read_text(encoding="utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise InputError(f"cannot read the token file {path}: {error.strerror}") from None
    if not token:
        raise InputError(f"the token file {path} is empty")
    return token
