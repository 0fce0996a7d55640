"""The format of `checks.txt`: each output under a `==> check-id <==` heading."""

import re
from collections.abc import Mapping

_HEADING = re.compile(r"^==> ([a-z0-9 -]+) <==[ \t]*$\n?", re.MULTILINE)


def outputs_in(text: str) -> dict[str, str]:
    """A heading may name several checks that print the same. Text above the first is a comment."""
    _, *parts = _HEADING.split(text)
    return {
        id: output.strip("\n")
        for ids, output in zip(parts[::2], parts[1::2], strict=True)
        for id in ids.split()
    }


def transcript_of(outputs: Mapping[str, str]) -> str:
    """A line of output that looks like a heading is indented, so that it stays output."""
    return "\n".join(
        f"==> {id} <==\n" + _HEADING.sub(r" \g<0>", output) + "\n" for id, output in outputs.items()
    )
