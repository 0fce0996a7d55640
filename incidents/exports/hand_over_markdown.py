"""The hand-over's sections in Markdown."""

import re
from collections.abc import Iterator

from diagnosis.render.markdown import escaped, grid
from incidents.exports.hand_over import readable_time
from incidents.exports.write_up import WriteUp

# At the start of a line, these would make a heading, a list, a rule or a table.
_BLOCK_START = re.compile(r"^(\d*)([#+=|:.)-])")


def opening_blocks(write_up: WriteUp) -> Iterator[str]:
    if not (hand_over := write_up.hand_over):
        return
    facts = {label: escaped(text) for label, text in write_up.summary.items()}
    if hand_over["ticket"]:
        facts["Ticket"] = f"<{hand_over['ticket']}>"
    if hand_over["closing_note"]:
        facts["Closing note"] = "  \n  ".join(_lines(hand_over["closing_note"]))
    yield "## Summary\n\n" + "\n".join(f"- **{label}:** {text}" for label, text in facts.items())
    if write_up.caveat:
        yield write_up.caveat
    if follow_ups := hand_over["follow_ups"]:
        rows = (
            [e["status"], e["text"], e["owner"] or "Nobody", e["due"] or ""] for e in follow_ups
        )
        yield "## Follow-ups\n\n" + grid(["Status", "What", "Owner", "Due"], rows)


def timeline_blocks(write_up: WriteUp) -> Iterator[str]:
    items = []
    for each in write_up.hand_over.get("timeline", ()):
        actor = escaped(each["actor"] or "Sixlayer")
        items.append(f"- {readable_time(each['at'])}: **{actor}** {escaped(each['what'])}")
        if each["text"]:
            items.append("  \n".join(f"  > {line}" for line in _lines(each["text"])))
    if items:
        yield "## Timeline and comments\n\n" + "\n".join(items)


def _lines(text: str) -> list[str]:
    """People paste commands and lists, which are unreadable on one line."""
    lines = (escaped(line) for line in text.splitlines() if line.strip())
    return [_BLOCK_START.sub(r"\1\\\2", line) for line in lines]
