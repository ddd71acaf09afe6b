"""A schema registry that speaks Confluent's API."""

import ssl
import urllib.request
from base64 import b64encode
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, unquote, urlsplit

import msgspec

from graphtide.connectors.reading.options import ReadOptions
from graphtide.core.errors import InputError

_TIMEOUT = 5.0  # seconds
_NO_SUCH_SCHEMA = 40403


class RegistryUnavailableError(OSError):
    """The records are sound, and can be read once the registry answers again."""


class _Reference(msgspec.Struct):
    name: str
    subject: str
    version: int


class _Entry(msgspec.Struct, rename={"kind": "schemaType"}):
    schema: str
    kind: str | None = None
    references: list[_Reference] | None = None


class _Failure(msgspec.Struct):
    error_code: int = 0


class Definition(msgspec.Struct):
    kind: str  # AVRO, PROTOBUF or JSON
    text: str
    imports: dict[str, str]  # by name, each after those that it needs


class Registry:
    def __init__(self, options: ReadOptions) -> None:
        try:
            parts = urlsplit(options.schema_registry or "")
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError
        except ValueError:
            raise InputError("--schema-registry takes an address such as https://registry:8081, or none") from None
        login, _, host = parts.netloc.rpartition("@")
        self.address = f"{parts.scheme}://{host}{parts.path.rstrip('/')}"
        self._secret, self._accepted = options.registry_auth or unquote(login), False
        self._context = _tls(options) if parts.scheme == "https" else None
        self._authorization()

    def look_up(self, schema_id: int) -> Definition | None:
        """None if the registry has no such schema."""
        if (entry := self._get(f"schemas/ids/{schema_id}")) is None:
            return None
        found = Definition(entry.kind or "AVRO", entry.schema, {})
        if found.kind == "PROTOBUF" and (entry := self._get(f"schemas/ids/{schema_id}?format=serialized")):
            found.text = entry.schema  # compiled, if the registry can; the imports that it has built in are resolved
        if entry and found.kind != "JSON":
            self._gather(entry, found, set())
        return found

    def _gather(self, entry: _Entry, found: Definition, seen: set[str]) -> None:
        for reference in entry.references or ():
            if reference.name not in seen:
                seen.add(reference.name)
                path = f"subjects/{quote(reference.subject, safe='')}/versions/{reference.version}?deleted=true"
                if (imported := self._get(path + "&format=serialized" * (found.kind == "PROTOBUF"))) is not None:
                    self._gather(imported, found, seen)
                    found.imports[reference.name] = imported.schema

    def _get(self, path: str) -> _Entry | None:
        request = urllib.request.Request(f"{self.address}/{path}")
        request.add_header("Accept", "application/vnd.schemaregistry.v1+json, application/json")
        if authorization := self._authorization():
            request.add_unredirected_header("Authorization", authorization)
        try:
            with urllib.request.urlopen(request, timeout=_TIMEOUT, context=self._context) as response:
                entry = msgspec.json.decode(response.read(), type=_Entry)
        except HTTPError as error:
            with error:
                if error.code == 404 and _error_code(error) == _NO_SUCH_SCHEMA:
                    return None
            if error.code in (401, 403):
                raise self._refusal(f"refuses the credentials (status {error.code}): check --registry-auth") from None
            if error.code in (404, 405):
                raise self._refusal(f"has no {path}: check the address, and any path that it needs") from None
            raise self._outage(f"answers with status {error.code}") from None
        except msgspec.DecodeError:
            raise self._refusal("answers with something that is no schema: check the address") from None
        except (OSError, HTTPException) as error:
            if isinstance(cause := getattr(error, "reason", error), ssl.SSLCertVerificationError):
                raise self._refusal(f"is not trusted ({cause.verify_message}): check --registry-ca") from None
            raise self._outage(f"does not answer ({getattr(cause, 'strerror', None) or cause})") from None
        self._accepted = True
        return entry

    def _outage(self, what: str) -> RegistryUnavailableError:
        return RegistryUnavailableError(f"the schema registry at {self.address} {what}")

    def _refusal(self, what: str) -> Exception:
        """At the start this is a wrong setting. Later it is a rotated secret or a proxy's fault, and may pass."""
        return self._outage(what) if self._accepted else InputError(f"the schema registry at {self.address} {what}")

    def _authorization(self) -> str:
        """A file is read each time, as its secret may have been rotated."""
        secret = self._secret
        if secret.startswith("@"):
            try:
                secret = Path(secret[1:]).expanduser().read_text("utf-8", "replace").strip()
            except OSError as error:
                raise self._refusal(f"needs {secret[1:]}, which cannot be read: {error.strerror}") from None
        if ":" in secret:
            return f"Basic {b64encode(secret.encode()).decode()}"
        if not (secret.isascii() and secret.isprintable()):
            raise self._refusal("needs USER:PASSWORD or a token on one line: check --registry-auth")
        return secret and f"Bearer {secret}"


def _error_code(response: Any) -> int:
    try:
        return msgspec.json.decode(response.read(), type=_Failure).error_code
    except (msgspec.DecodeError, OSError, HTTPException):
        return 0


def _tls(options: ReadOptions) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=options.registry_ca)
        if options.registry_cert:
            context.load_cert_chain(options.registry_cert)
    except OSError as error:
        raise InputError(f"cannot use --registry-ca or --registry-cert: {error.strerror}") from None
    return context
