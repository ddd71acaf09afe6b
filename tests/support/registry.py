"""A real schema registry for tests: Apicurio Registry, through the API that it shares with Confluent's."""

import atexit
import json
import shutil
import ssl
import subprocess
import tarfile
import tempfile
import threading
import urllib.request
from contextlib import suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.error import HTTPError

from support import needs
from support.broker import free_port, wait_until

VERSION = "2.3.1.Final"
HOME = needs.CHECKOUT / ".broker" / f"apicurio-{VERSION}"


def _fetch():
    if not HOME.exists():
        HOME.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=HOME.parent) as folder:
            artifact = f"-Dartifact=io.apicurio:apicurio-registry-app:{VERSION}:tar.gz:all"
            maven = [needs.program("mvn"), "--quiet", "--batch-mode", "dependency:copy", artifact]
            subprocess.run([*maven, f"-DoutputDirectory={folder}"], check=True, cwd=folder)
            with tarfile.open(next(Path(folder).glob("*.tar.gz"))) as archive:
                archive.extractall(unpacked := Path(folder, "unpacked"), filter="data")
            unpacked.rename(HOME)
    return next(HOME.glob("*-runner.jar"))


class Registry:
    def __init__(self):
        java, port = needs.program("java"), free_port()
        self.url = f"http://127.0.0.1:{port}/apis/ccompat/v6"
        self._folder = Path(tempfile.mkdtemp(prefix="graphtide-registry-"))
        command = [java, "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dquarkus.http.host=127.0.0.1"]
        command += [f"-Dquarkus.http.port={port}", "-jar", _fetch()]
        with (log := self._folder / "registry.log").open("wb") as output:
            self._process = subprocess.Popen(command, stdout=output, stderr=output, cwd=self._folder)
        atexit.register(self.close)

        def answers():
            assert self._process.poll() is None, log.read_text()
            with suppress(OSError), urllib.request.urlopen(f"{self.url}/subjects", timeout=30):
                return True

        wait_until(answers, 120, log.read_text, pause=0.2)

    def register(self, subject, text, kind="AVRO", references=()):
        """Returns the schema's id."""
        body = json.dumps({"schema": text, "schemaType": kind, "references": list(references)}).encode()
        request = urllib.request.Request(f"{self.url}/subjects/{subject}/versions", body)
        request.add_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        with urllib.request.urlopen(request, timeout=60) as response:
            return json.load(response)["id"]

    def close(self):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder, ignore_errors=True)


@cache
def shared_registry():
    """One registry for the whole test run. Tests keep apart by using new subjects."""
    return Registry()


class Gateway(ThreadingHTTPServer):
    """What stands in front of a registry in production: it asks for a login, may use TLS, and may be down."""

    def __init__(self, registry, authorization=None, pem=None):
        super().__init__(("127.0.0.1", 0), _Forward)
        self.behind, self.authorization, self.down = registry.url, authorization, False
        self.url = f"http{'s' * bool(pem)}://localhost:{self.server_port}"
        if pem:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(pem)
            context.load_verify_locations(pem)
            context.verify_mode = ssl.CERT_REQUIRED
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Forward(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.server.down or self.headers["Authorization"] != self.server.authorization:
            return self.send_error(503 if self.server.down else 401)
        try:
            response = urllib.request.urlopen(self.server.behind + self.path, timeout=60)
        except HTTPError as error:
            response = error
        with response:
            self.send_response(response.status)
            self.end_headers()
            return self.wfile.write(response.read())

    def log_message(self, *arguments):
        pass
