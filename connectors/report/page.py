"""The one page. Live, it asks the API. As a report, it carries the answers with it."""

import base64
import gzip
import hashlib
from collections.abc import Sequence
from importlib.resources import files

import jinja2
import msgspec

SCRIPTS = ("text", "source", "parts", "timeline", "pictures", "overview", "cases", "main")


def render(title: str, preface: Sequence[str] = (), contents: object = None) -> str:
    web = files("graphtide.connectors.report") / "web"
    script = "\n".join(['"use strict";', *((web / f"{name}.js").read_text("utf-8") for name in SCRIPTS)])
    packed = None if contents is None else gzip.compress(msgspec.json.encode(contents), 4, mtime=0)
    template: jinja2.Template = jinja2.Template((web / "page.html").read_text("utf-8"), autoescape=True)
    return template.render(
        title=title,
        preface=preface,
        style=(web / "page.css").read_text("utf-8"),
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        contents=packed and base64.b64encode(packed).decode(),
    )
