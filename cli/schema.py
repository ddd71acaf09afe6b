"""`graphtide schema`: the JSON Schema of the events."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has no options."""


def execute(arguments: argparse.Namespace) -> int:
    import json
    import typing

    import msgspec

    from graphtide.stream.events import AnyEvent

    schema = msgspec.json.schema(AnyEvent)
    for kind in typing.get_args(AnyEvent):
        definition = schema["$defs"][kind.__name__]
        definition["required"] = list(definition["properties"])  # fields with defaults are always written too
        for field in msgspec.inspect.type_info(kind).fields:  # type: ignore[attr-defined]
            if isinstance(field.type, msgspec.inspect.DateTimeType):
                definition["properties"][field.name]["format"] = "date-time"
    heading = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$id": "urn:graphtide:event:1",
        "title": "An event from graphtide",
    }
    print(json.dumps(heading | {"anyOf": schema["anyOf"], "$defs": schema["$defs"]}, indent=1))
    return 0
