"""A registry's Protobuf schemas, compiled or as text, as descriptors."""

import subprocess
import sys
import tempfile
from base64 import b64decode
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2
from google.protobuf.message import DecodeError

from graphtide.connectors.kafka.registry import Definition

_MAIN = "registered.proto"
_BUILT_IN = ("any", "descriptor", "duration", "empty", "field_mask", "struct", "timestamp", "wrappers")


def load(definition: Definition, pool: Any) -> Any:
    """Add the schema and its imports to the pool, and return its file's descriptor. Raises ValueError."""
    texts = definition.imports | {_MAIN: definition.text}
    files = {}
    for name in _BUILT_IN:
        built_in = import_module(f"google.protobuf.{name}_pb2").DESCRIPTOR
        files[built_in.name] = descriptor_pb2.FileDescriptorProto.FromString(built_in.serialized_pb)
    sources: dict[str, str] = {}
    for name, text in texts.items():
        try:
            file = descriptor_pb2.FileDescriptorProto.FromString(b64decode(text.strip(), validate=True))
            file.name = name
            files.setdefault(name, file)
        except (ValueError, DecodeError):
            sources |= {} if name in files else {name: text}
    if sources:
        files |= _compile(sources, files.values())
    added: set[str] = set()

    def add(name: str) -> None:
        if name in files and name not in added:
            added.add(name)
            for needed in files[name].dependency:
                add(needed)
            pool.Add(_without_missing(files[name], files))

    try:
        add(_MAIN)
    except TypeError as error:
        raise ValueError(f"it is not a Protobuf schema ({error})") from None
    return files[_MAIN]


def list_of(message: Any) -> Any:
    """The descriptor of a message whose `items` are such messages."""
    file = descriptor_pb2.FileDescriptorProto(name=f"lists/{message.full_name}", dependency=[message.file.name])
    file.package = f"graphtide.lists.{message.full_name}"
    items = file.message_type.add(name="List").field.add(name="items", number=1, type_name=f".{message.full_name}")
    items.type, items.label = items.TYPE_MESSAGE, items.LABEL_REPEATED
    message.file.pool.Add(file)
    return message.file.pool.FindMessageTypeByName(f"{file.package}.List")


def _messages(parents: Iterable[Any]) -> Iterator[Any]:
    for message in parents:
        yield message
        yield from _messages(message.nested_type)


def _without_missing(file: Any, files: dict[str, Any]) -> Any:
    """A registry does not serve the imports that it has built in, such as Confluent's. Their types stay unread."""
    if missing := [name for name in file.dependency if name not in files]:
        packages = tuple(name.rpartition("/")[0].replace("/", ".") + "." for name in missing)
        for name in missing:
            file.dependency.remove(name)
        file.ClearField("public_dependency")
        for message in _messages(file.message_type):
            for field in message.field:
                if field.type_name.lstrip(".").startswith(packages):
                    field.type = field.TYPE_BYTES
                    field.ClearField("type_name")
    return file


def _compile(sources: dict[str, str], compiled: Iterable[Any]) -> dict[str, Any]:
    """Run protoc on the schemas that came as text."""
    with tempfile.TemporaryDirectory(prefix="graphtide-") as folder:
        root = Path(folder, "sources").resolve()
        for name, text in sources.items():
            if not (path := (root / name).resolve()).is_relative_to(root) or name.startswith(("-", "@")):
                raise ValueError(f"it imports {name!r}, which is no name for a schema")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        known, made = Path(folder, "known"), Path(folder, "made")
        known.write_bytes(descriptor_pb2.FileDescriptorSet(file=compiled).SerializeToString())
        command = [sys.executable, "-m", "grpc_tools.protoc", f"--proto_path={root}", f"--descriptor_set_in={known}"]
        run = subprocess.run([*command, f"--descriptor_set_out={made}", *sources], capture_output=True, text=True)
        if run.returncode:
            raise ValueError(f"it is not a Protobuf schema ({run.stderr.strip().splitlines()[-1]})")
        return {file.name: file for file in descriptor_pb2.FileDescriptorSet.FromString(made.read_bytes()).file}
