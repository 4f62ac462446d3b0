"""A `groud` command for the user to paste."""

import os
import shlex
import subprocess
from collections.abc import Iterable, Mapping


def command_line(command: str, arguments: Iterable[object], keywords: Mapping[str, object]) -> str:
    """One line, since shells differ on how to continue one. None leaves a keyword out."""
    words = ["groud", command, *map(str, arguments)]
    for name, value in keywords.items():
        if value is not None:
            words += [f"--{name.replace('_', '-')}", str(value)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
