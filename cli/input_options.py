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
}


def add_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("reading the input")
    for option, (metavar, text) in _OPTIONS.items():
        group.add_argument(option, metavar=metavar, help=text)


def read_options(arguments: Namespace) -> "ReadOptions":
    from graphtide.connectors.reading.options import ReadOptions

    given = {field: getattr(arguments, field, None) for field in ReadOptions.__struct_fields__}
    return ReadOptions(**{field: value for field, value in given.items() if value is not None})
