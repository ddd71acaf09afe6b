"""What a test needs from the machine. Without it the test skips and says why, but in CI it fails."""

import os
import shutil
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]


def missing(reason):
    if os.environ.get("CI") == "true":
        pytest.fail(f"{reason}, and CI may not skip", pytrace=False)
    pytest.skip(reason)


def program(*names):
    """The path of the first of these programs that is installed."""
    for name in names:
        if path := shutil.which(name):
            return path
    return missing(f"{' or '.join(names)} is not installed")


def public_data(name):
    """A public data set. These are not part of the project, so their absence skips in CI too."""
    path = Path(os.environ.get("PUBLIC_DATA", CHECKOUT.parent / "shared" / "data")) / name
    if not path.exists():
        pytest.skip(f"the public data set {name} is absent: set PUBLIC_DATA to the folder that holds it")
    return path
