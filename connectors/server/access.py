"""Who may ask. The answers hold node names, so by default only this machine may."""

import hmac
import ipaddress
import socket
from urllib.parse import urlsplit

from graphtide.core.errors import InputError

TOKEN_VARIABLE = "GRAPHTIDE_SERVE_TOKEN"
SHORTEST_TOKEN = 16


class Access:
    def __init__(self, address: str, url: str | None = None, token: str | None = None) -> None:
        """`address` is HOST:PORT, or a port on loopback. `url` is how others reach it, if not by that."""
        try:
            parts = urlsplit(f"//:{address}" if address.isdigit() else f"//{address}")
            self.host, port = parts.hostname or "127.0.0.1", parts.port
        except ValueError:
            port = None
        if port is None:
            raise InputError(f"--serve takes HOST:PORT, such as 127.0.0.1:8080, not {address!r}")
        public = _host_of(url.partition("://")[2]) if url else None
        if url and not (public and url.startswith(("http://", "https://"))):
            raise InputError(f"--serve-url takes an address such as https://graphtide.example.org, not {url!r}")
        self.port, self._url, self.token = port, url and url.rstrip("/"), token
        if token is None and (exposed := [name for name in (self.host, public) if name and not _is_loopback(name)]):
            raise InputError(
                f"serving on {exposed[0]} would show node names to other machines: set {TOKEN_VARIABLE} or pass"
                " --serve-token-file, or serve on 127.0.0.1"
            )
        if token is not None and not (len(token) >= SHORTEST_TOKEN and all("!" <= each <= "~" for each in token)):
            raise InputError(f"the token for --serve needs at least {SHORTEST_TOKEN} ASCII characters, and no spaces")
        self._names = {"localhost", self.host, *filter(None, [public, token and socket.gethostname().lower()])}

    def listen(self) -> tuple[socket.socket, str]:
        """The socket, and the URL at which it is reached."""
        try:
            family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
            listener = socket.create_server((self.host, self.port), family=family)
        except OSError as error:
            raise InputError(f"cannot serve on {self.host}:{self.port}: {error.strerror}") from None
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each body waits 40 ms behind its headers
        host = socket.gethostname() if self.host in ("0.0.0.0", "::") else self.host
        return listener, self._url or f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"

    def knows_host(self, header: str) -> bool:
        """A page elsewhere can point a name of its own at this machine, but not a number."""
        host = _host_of(header) or ""
        return host in self._names or _is_loopback(host) or (self.token is not None and _number(host) is not None)

    def admits(self, authorization: str) -> bool:
        scheme, _, given = authorization.partition(" ")
        return not self.token or (
            scheme.lower() == "bearer" and hmac.compare_digest(given.encode(), self.token.encode())
        )


def _host_of(authority: str) -> str | None:
    try:
        return urlsplit(f"//{authority}").hostname
    except ValueError:
        return None


def _number(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _is_loopback(host: str) -> bool:
    return host == "localhost" or ((number := _number(host)) is not None and number.is_loopback)
