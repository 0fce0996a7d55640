"""A diagnosis for a ticket."""

import re
from collections.abc import Iterable

from diagnosis.render.wording import (
    CONTROL,
    MARKS,
    NOTHING,
    WHAT_TO_SUPPLY,
    cited,
    closing_lists,
    heading,
)
from diagnosis.table import Diagnosis, Status


def as_markdown(diagnosis: Diagnosis) -> str:
    layers = diagnosis.layers
    blocks = [
        grid([layer.label for layer in layers], [[f"{MARKS[s]} {s}" for s in layers.values()]])
    ]
    titles = {row.id: row.title for row in diagnosis.rows}
    rows = [
        [
            row.layer.label,
            f"{row.status}, follows from “{titles[row.explained_by]}”"
            if row.explained_by
            else row.status,
            f"{row.observation} {cited(row.citations)}",
            f"{heading(row)}. {row.hypothesis}" + (f" Remedy: {row.remedy}" if row.remedy else ""),
            f"`{row.next_check.command}`" if row.next_check else "",
            row.owner,
        ]
        for row in diagnosis.rows
        if row.status != Status.RULED_OUT
    ]
    headings = ["Layer", "Status", "Observation", "Hypothesis", "Next check", "Owner"]
    blocks.append(grid(headings, rows) if rows else f"{NOTHING} {WHAT_TO_SUPPLY}")
    if best := diagnosis.next_check:
        blocks.append(
            f"## Best next check\n\n```sh\n{best.command}\n```\n\nRun it on {best.runs_on}. "
            f"Look for: {best.look_for}"
        )
    if diagnosis.readings:
        readings = (
            [
                r.subject,
                f"{r.observation} {cited(r.citations)}",
                r.conclusion,
                r.missing_evidence,
                f"`{r.next_check.command}`",
            ]
            for r in diagnosis.readings
        )
        blocks.append(
            "## Readings\n\n"
            + grid(
                ["Subject", "Observation", "Conclusion", "Missing evidence", "Next check"], readings
            )
        )
    blocks += (
        f"## {title}\n\n" + "\n".join(f"- {escaped(item)}" for item in items)
        for title, items in closing_lists(diagnosis)
    )
    return CONTROL.sub(" ", "\n\n".join(blocks)) + "\n"


def grid(headings: list[str], rows: Iterable[list[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(
        "| " + " | ".join(escaped(cell).replace("|", "\\|") for cell in line) + " |"
        for line in lines
    )


def escaped(text: str) -> str:
    """Outside code spans, evidence must not become a link, an image or HTML."""
    pieces = re.split(r"(`[^`]*`)", " ".join(text.split()))
    return "".join(
        piece if index % 2 else re.sub(r"([\\`*_\[\]<>&~@])", r"\\\1", piece)
        for index, piece in enumerate(pieces)
    )
