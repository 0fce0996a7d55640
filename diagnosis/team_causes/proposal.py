"""Proposes a pattern for an error, leaving out what differs from one incident to the next."""

import re
from collections.abc import Iterable

from diagnosis.team_causes.patterns import LineMatcher, literal, message_of, why_unusable

_MAX_CHARS = 160
# Redaction would take a mask after `password=` for a secret, so the pattern stops short of one.
_SECRET = re.compile(r"\S*\[secret-\d+\]\S*")
_VARYING = (
    # An Xid's code is what tells it from another.
    r"(?P<kept>(?<=[\da-f]\): )\d+(?=, ))"
    r"|(?P<spaces>\s{2,}|\t)"
    # A pod's random suffix need not have a digit.
    r"|(?P<pod>(?<=\b[Pp]od )[a-z\d]+(?:[/-][a-z\d]+)+)"
    # A person's name, where punctuation or "for user" shows that the word is one.
    r"|(?P<user>(?:(?<=[Uu]ser=)|(?<=[Uu]ser[= ]['\"])|(?<=[Uu]ser: )|(?<=for user )"
    r"|(?<=[Uu]sername=)|(?<=[Uu]sername: )|(?<=[Uu]sername[= ]['\"]))[A-Za-z][\w.@-]*(?<!\.))"
    r"|(?P<date>\b(?:(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|Mon|Tue|Wed|Thu|Fri|Sat|Sun)\b"
    r"|\b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
    r"(?:r?uary|ch|il|e|y|ust|t?ember|ober)?(?= +\d))"
    r"|(?P<path>(?:\b[a-z][\w+]*://|(?<![\w/])(?:~|\.{1,2})?/(?=[\w.])|\b[A-Z]:\\"
    r"|\b[\w.-]+/(?=[\w.-]+/|[\w.-]*[\d.]))[^\s'\"`,;()\[\]]*(?<![.:]))"
    r"|(?P<address>(?<![\w:])[0-9A-Fa-f]{1,8}(?::[0-9A-Fa-f]{0,4}){2,7}(?:\.\d+)?(?![\w:])"
    r"|\b[\w.+-]+@[\w.-]*\w)"
    r"|(?P<number>(?<![\w.-])-?\d+(?:\.\d+)*(?=(?:[mun]?s|[KMGT]i?B?|[mh])?(?![\w-]|\.\w)))"
    # A word with a digit in it, a hexadecimal id, or a name with a domain.
    r"|(?P<name>\b(?=[\w.-]*\d)\w(?:[\w.-]*\w)?|\b[0-9a-f]{8,}\b"
    r"|\b[a-z][a-z-]*(?:\.[a-z][a-z-]*)*(?=:\d\d)|\b[a-z][a-z-]*(?:\.[a-z][a-z-]*)+(?=:\d)"
    r"|\b[a-z][a-z-]*(?:\.[a-z][a-z-]*){2,}\b(?![.(]\w)"
    r"|(?<![\w.-])(?:NAMES)(?:\.[\w-]+)*(?![\w-]))"
)
_MASKS = {"spaces": r"\s+", "path": r"\S+", "address": r"\S+", "name": r"[\w.-]+"}
_MASKS |= {"pod": r"\S+", "user": r"[\w.@-]+", "date": r"\w+"}


def propose_pattern(line: str, error: str = "", names: Iterable[str] = ()) -> str:
    """A pattern that matches `line`, or "" if too little of the line is fixed.

    `error` is the error without what wraps it, if that is known. `names` are those of the
    incident's hosts and pods, which need not look like names.
    """
    known = "|".join(map(re.escape, sorted(filter(None, names), key=len, reverse=True)))
    varying = re.compile(_VARYING.replace("NAMES", known or "(?!)"), re.ASCII)
    for text in (error.removesuffix("…"), message_of(line)):
        pattern = _masked(max(_SECRET.split(text), key=len), varying)
        if not why_unusable(pattern) and LineMatcher([pattern]).matches(line):
            return pattern
    return ""


def _masked(text: str, varying: re.Pattern[str]) -> str:
    if len(text) > _MAX_CHARS:
        text = text[:_MAX_CHARS].rsplit(" ", 1)[0]
    fixed, masks, position = [], [], 0
    for found in varying.finditer(text):
        if found.lastgroup == "kept":
            continue
        fixed.append(text[position : found.start()])
        number = "-?" * found[0].startswith("-") + (r"[\d.]+" if "." in found[0] else r"\d+")
        masks.append(_MASKS.get(found.lastgroup or "", number))
        position = found.end()
    fixed.append(text[position:])
    # Masks and punctuation before the first word, or after the last, tell no two errors apart.
    worded = [at for at, each in enumerate(fixed) if any(map(str.isalpha, each))]
    if not worded:
        return ""
    first, last = worded[0], worded[-1]
    if first:
        fixed[first] = re.sub(r"^\W+", "", fixed[first])
    if last < len(masks):
        fixed[last] = re.sub(r"\W+$", "", fixed[last])
    pieces = (literal(fixed[at]) + masks[at] for at in range(first, last))
    return ("".join(pieces) + literal(fixed[last])).strip()
