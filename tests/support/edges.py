"""A small stream in which two of three communities merge, and the ways in which people save one."""

import bz2
import gzip
import json
import lzma
import zipfile
from datetime import UTC, datetime

import numpy as np
import polars as pl
import xlsxwriter

from graphtide.connectors.files import ReadOptions, open_files
from graphtide.connectors.files.formats import zstd

START = 1_710_201_600  # 12 March 2024, so that the stream reaches a day that cannot be a month
AWKWARD = ["007", "7", "NA", "null", "José", "#tag", "1e5", "O'Neil"]


def stream(windows=30, rows=400):
    """source, target, time in seconds, weight. A window is an hour."""
    random = np.random.default_rng(5)
    names = np.array(AWKWARD + [f"n{node}" for node in range(len(AWKWARD), 60)])
    hour = np.repeat(np.arange(windows), rows)
    source = random.integers(60, size=len(hour))
    merged = (hour >= 20) & (source < 40)
    target = np.where(
        merged, random.integers(40, size=len(hour)), source // 20 * 20 + random.integers(20, size=len(hour))
    )
    return pl.DataFrame(
        {
            "source": names[source],
            "target": names[target],
            "time": np.sort(START + hour * 3600 + 60 * random.integers(60, size=len(hour))),
            "weight": random.choice([0.5, 1.0, 1.25, 2.0], size=len(hour)),
        }
    )


def read(*paths, **options):
    """Every edge as (source, target, seconds, weight), and the rejects."""
    with open_files(paths, ReadOptions(**options)) as source:
        chunks = list(source.chunks())
    rows = [(a, b, time / 1e6, weight) for chunk in chunks for a, b, time, weight, *_ in chunk.edges.iter_rows()]
    return rows, [reject for chunk in chunks for reject in chunk.rejects]


def dated(table, pattern, zone="UTC"):
    moments = pl.from_epoch("time").dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    return table.with_columns(moments.dt.strftime(pattern))


def renamed(table, *names):
    return table.rename(dict(zip(table.columns, names, strict=False)))


def zipped(table, path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/edges.csv", table.write_csv())
        archive.writestr("__MACOSX/._edges.csv", "")


def workbook(table, path):
    with xlsxwriter.Workbook(path, {"default_date_format": "d/m/yy hh:mm"}) as book:
        book.add_worksheet("About").write(0, 0, "Exported for the audit")
        sheet = book.add_worksheet("Contacts")
        sheet.write(0, 1, "Contacts, March")
        sheet.write_row(2, 1, ["From", "To", "Date", "Weight"])
        for row, (source, target, time, weight) in enumerate(table.iter_rows(), 3):
            moment = datetime.fromtimestamp(time, UTC).replace(tzinfo=None)
            sheet.write_row(row, 1, [7 if source == "7" else source, target, moment, weight])


def aligned(table):
    return "".join(f"{source:>8} {target:>8}\t{weight:5}  {time} \n" for source, target, time, weight in table.rows())


def with_gaps(table):
    lines = table.write_csv().splitlines()
    lines[100:100] = ["", ",,,", "# the second shift, a, b, 5", "   "]
    return "Messages from March to April\nExported,2024-04-02\n\n" + "\n".join(lines) + "\n\n"


def split_date(table):
    return dated(table, "%d.%m.%Y").rename({"time": "Date"}).hstack([dated(table, "%H:%M")["time"].alias("Time")])


SECOND = pl.col("time")
# Each gives the file's text or bytes, or writes the file itself.
WAYS = {
    "csv": lambda table, _: table.write_csv(),
    "tsv": lambda table, _: renamed(table, "SRC", "Dst", "TimeStamp").write_csv(separator="\t"),
    "bars": lambda table, _: renamed(table, "u", "v", "ts", "w").write_csv(separator="|"),
    "spaces": lambda table, _: "% sym\n% 1 2 3 x\n" + table.write_csv(separator=" ", include_header=False),
    "aligned": lambda table, _: aligned(table),
    "header in a comment": lambda table, _: "# Edges from source to target\n# " + table.write_csv(separator=" "),
    "spaces around dates": lambda table, _: dated(table, "%F %T").write_csv(separator=" ", quote_style="never"),
    "spaces after commas": lambda table, _: table.write_csv(quote_style="non_numeric").replace(",", ", "),
    "time first": lambda table, _: table["time", "source", "target", "weight"].write_csv(include_header=False),
    "titles and gaps": lambda table, _: with_gaps(table),
    "all quoted": lambda table, _: table.write_csv(quote_style="always"),
    "notes on two lines": lambda table, _: table.with_columns(note=pl.lit('say "hi",\nthen go')).write_csv(),
    "row numbers": lambda table, _: table.with_row_index("").write_csv(),
    "trailing commas": lambda table, _: table.write_csv(line_terminator=",\n"),
    "windows": lambda table, _: table.write_csv(line_terminator="\r\n", include_bom=True),
    "old mac": lambda table, _: table.write_csv(line_terminator="\r"),
    "utf-16": lambda table, _: table.write_csv(separator="\t", line_terminator="\r\n").encode("utf-16"),
    "german": lambda table, _: "sep=;\n" + split_date(table).write_csv(separator=";", decimal_comma=True),
    "newest first": lambda table, _: table.reverse().write_csv(),
    "shuffled": lambda table, _: table.sample(fraction=1, shuffle=True, seed=1).write_csv(),
    "milliseconds": lambda table, _: table.with_columns(SECOND * 1000).write_csv(),
    "microseconds": lambda table, _: table.with_columns(SECOND * 10**6).write_csv(),
    "nanoseconds": lambda table, _: table.with_columns(SECOND * 10**9).write_csv(),
    "fractional seconds": lambda table, _: table.with_columns(SECOND * 1.0).write_csv(),
    "rfc 3339": lambda table, _: dated(table, "%FT%T%:z", "Asia/Kolkata").write_csv(),
    "american": lambda table, _: dated(table, "%-m/%-d/%y %-I:%M %p").write_csv(),
    "british": lambda table, _: dated(table, "%d/%m/%Y %H:%M").write_csv(),
    "e-mail": lambda table, _: dated(table, "%a, %d %b %Y %T %z", "America/Denver").write_csv(),
    "digits": lambda table, _: dated(table, "%Y%m%d%H%M%S").write_csv(),
    "gzip": lambda table, _: gzip.compress(table.write_csv().encode()),
    "bzip2": lambda table, _: bz2.compress(table.write_csv().encode()),
    "xz": lambda table, _: lzma.compress(table.write_csv().encode()),
    "zstd": lambda table, _: zstd.compress(table.write_ndjson().encode()),
    "zip": zipped,
    "json lines": lambda table, _: renamed(table, "From", "To", "@timestamp").write_ndjson(),
    "json array": lambda table, _: json.dumps(table.to_dicts(), indent=2),
    "parquet": lambda table, path: table.with_columns(pl.from_epoch("time")).write_parquet(path),
    "arrow": lambda table, path: table.with_columns(pl.col("source").cast(pl.Categorical)).write_ipc(path),
    "xlsx": workbook,
}


def save(table, way, path):
    if (content := WAYS[way](table, path)) is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path
