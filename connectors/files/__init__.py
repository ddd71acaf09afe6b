"""Edge events from files and pipes, as people save them."""

from graphtide.connectors.files.ahead import read_ahead
from graphtide.connectors.files.source import Chunk, FileSource, open_files
from graphtide.connectors.reading.options import ReadOptions

__all__ = ["Chunk", "FileSource", "ReadOptions", "open_files", "read_ahead"]
