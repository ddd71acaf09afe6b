"""Build hook that lets an editable install see the top-level folders as one package."""

import shutil
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SUBPACKAGES = ("cli", "connectors", "core", "stream")


class LinkFolders(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version != "editable":
            return
        root = Path(self.root)
        package = root / ".dev" / "graphtide"
        shutil.rmtree(package, ignore_errors=True)
        package.mkdir(parents=True)
        top_files = [path for path in (root / "api").iterdir() if path.is_file()]
        for path in [*top_files, *(root / name for name in SUBPACKAGES)]:
            (package / path.name).symlink_to(Path("..", "..", path.relative_to(root)))
