"""The options that say how the input is written. Ordinary files need none."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from graphtide.connectors.reading.options import ReadOptions

_OPTIONS = {
    "--columns": (
        "LIST",
        "the columns in order (source,target,weight,time; - skips one) or by name (source=from_id,time=meta.sent_at)",
    ),
    "--time-format": ("FORMAT", "s, ms, us, ns, excel, day-first, month-first, or a pattern such as '%%d/%%m/%%Y'"),
    "--timezone": ("ZONE", "of windows, and of times that state none, such as Europe/Paris (default: UTC)"),
    "--negative-weights": ("HOW", "drop such rows, or take the absolute value"),
    "--decimal": ("MARK", "point or comma, for weights such as 1,234"),
    "--encoding": ("NAME", "of a text file that is not Unicode, such as cp1252"),
    "--sheet": ("NAME", "the sheet of a workbook"),
    "--list-separator": ("MARK", "between several targets in one cell, such as ';', or none"),
    "--kinds": ("A,B", "keep sources and targets apart as two kinds of node, such as user,item"),
    "--duration-unit": ("UNIT", "of durations that are bare numbers: ms, s, m, h, d or y"),
}
_REGISTRY_OPTIONS = {
    "--schema-registry": ("URL", "for Avro, Protobuf and JSON Schema records; none sets them aside"),
    "--registry-auth": ("SECRET", "USER:PASSWORD, a bearer token, or @FILE that holds either"),
    "--registry-ca": ("FILE", "the certificates to trust, in PEM"),
    "--registry-cert": ("FILE", "the client's certificate and key, in PEM"),
}


def add_arguments(parser: ArgumentParser) -> None:
    _add_group(parser, "reading the input", _OPTIONS)


def add_registry_arguments(parser: ArgumentParser) -> None:
    _add_group(parser, "schema registry", _REGISTRY_OPTIONS)


def _add_group(parser: ArgumentParser, title: str, options: dict[str, tuple[str, str]]) -> None:
    group = parser.add_argument_group(title)
    for option, (metavar, text) in options.items():
        group.add_argument(option, metavar=metavar, help=text)


def read_options(arguments: Namespace) -> "ReadOptions":
    from graphtide.connectors.reading.options import ReadOptions

    given = {field: getattr(arguments, field, None) for field in ReadOptions.__struct_fields__}
    return ReadOptions(**{field: value for field, value in given.items() if value is not None})
