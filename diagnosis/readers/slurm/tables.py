"""sinfo, squeue and sacct: aligned, pipe-separated or as JSON."""

import re
from collections.abc import Iterator

from diagnosis.facts.base import Fact, Listing, View
from diagnosis.facts.slurm import SlurmJob, SlurmNode, SlurmRequest
from diagnosis.facts.subject import host_name
from diagnosis.intake.lines import Line
from diagnosis.intake.sections import Section
from diagnosis.readers.columns import Record, tables
from diagnosis.readers.registry import reader
from diagnosis.readers.slurm.gres import gpus_in, is_whole_gres
from diagnosis.readers.trees import trees

_SINFO = (
    r"(?:PARTITION|NODELIST|HOSTNAMES|REASON|AVAIL)[\s|].*\b(?:STATE|GRES|TIMESTAMP|NODELIST"
    r"|REASON)\b"
)
# The columns that hold GRES, each with a pattern for its width in an `-O` or `-o` option.
_GRES_COLUMNS = {
    "GRES": r"(?i:[ ,='\"]gres\b)(?::\.?(\d*))?|%\.?(\d+)G",
    "GRES_USED": r"(?i:[ ,='\"]gresused\b)(?::\.?(\d*))?",
}
_DEFAULT_WIDTH = 20
_CUT = "…"
_STATES = {"PD": "PENDING", "R": "RUNNING", "CG": "COMPLETING", "OOM": "OUT_OF_MEMORY"}
_JOB_STATE = r"PD|R|CG|PENDING|RUNNING|COMPLETING"
_NODE_ROW = (
    r".*(?:\b(?:idle|mix|alloc|dra?i?n|down|inval|comp|fail|maint|re?s|unk|plan|plnd|boot|pow)"
    r"|gpu:|\(null\)|\dT\d\d:\d\d:\d\d +[a-z]\S*$).*"
)
# A narrow column shows only the start of a state.
_ACCOUNTED_ROW = (
    r".*\b(?:BOOT_|CANCE|COMPL|DEADL|FAILE|NODE_|OUT_O|PENDI|PREEM|REQUE|RESIZ|REVOK|RUNNI|SUSPE"
    r"|TIMEO).*"
)


def _records(section: Section, header: str) -> Iterator[tuple[Line, Record]]:
    names: list[str] = []
    for line in section.filled:
        if line.text.count("|") > 1 and re.match(header, line.text.strip()):
            names = _cells(line.text)
        # A reason is free text, and may hold the separator.
        elif len(cells := _cells(line.text, len(names) if names[-1:] == ["REASON"] else 0)) == len(
            names
        ):
            yield line, dict(zip(names, cells, strict=True))
    if not names:
        for heading, records in tables(section, header):
            yield from ((line, _by_width(heading, line) or record) for line, record in records)


def _cells(text: str, most: int = 0) -> list[str]:
    return [cell.strip().lstrip("#") for cell in text.split("|", most - 1)]


def _by_width(heading: Line, line: Line) -> Record | None:
    """Split a row by column widths if a GRES fills its column and may run into the next one.

    That cell gets _CUT appended.
    """
    padded = list(re.finditer(r"(\S+) *", heading.text))
    ends = [*(column.end() for column in padded[:-1]), None]
    cells = {c[1]: line.text[c.start() : end] for c, end in zip(padded, ends, strict=True)}
    full = [
        column[1]
        for column in padded[:-1]
        if column[1] in _GRES_COLUMNS
        and column[0].endswith("  ")
        # With `-o`, the last character of a column is the space that was typed after it.
        and re.fullmatch(rf"[a-z]\S{{{len(column[0]) - 2}}}.", cells[column[1]])
        and "gpu" in line.text
    ]
    if not full:
        return None
    return {name: cell.strip() + _CUT * (name in full) for name, cell in cells.items()}


@reader("slurm-sinfo", anchor=rf"^\s*{_SINFO}|\"gres_used\":", command=r"\bsinfo\b", rows=_NODE_ROW)
def read_sinfo(section: Section) -> Iterator[Fact]:
    for line, record in _records(section, _SINFO):
        if names := record.get("NODELIST") or record.get("HOSTNAMES"):
            yield _node(section, line, names, record)
    if section.ran(r"\bsinfo\b.* (?:-h|--noheader|\| *e?grep)") and not re.search(
        _SINFO, section.text
    ):
        yield from _headless_nodes(section)
    if "gres_used" in section.text:
        for node in (each for tree in trees(section) for each in tree.each("nodes")):
            state = "+".join(
                [node.text("state") or "", *node.strings("state"), *node.strings("state_flags")]
            )
            record = {key.upper(): value for key, value in node.pairs().items()} | {
                "STATE": state.strip("+")
            }
            yield _node(section, node.first, node.text("name") or "", record)


def _headless_nodes(section: Section) -> Iterator[Fact]:
    # A partition's name, such as `a100`, can look like a node's, so go by the column's place.
    place = -1 if _is_partition_first(section) else 0
    for line in section.filled:
        words = line.text.split()
        names = [word for word in words if re.fullmatch(r"[a-z][\w.-]*(?:\d|\[[\d,-]+\])", word)]
        state = next(
            (word for word in words if re.match(r"(?:idle|mix|alloc|dra?i?n|down|inval)", word)), ""
        )
        gres = dict(
            zip(
                ("GRES", "GRES_USED"),
                (word for word in words if word.startswith("gpu:")),
                strict=False,
            )
        )
        if names and (state or gres):
            yield _node(section, line, names[place], {"STATE": state, **gres})


def _is_partition_first(section: Section) -> bool:
    """Whether the command prints the partition before the nodes."""
    if asked := section.ran(r"\bsinfo\b[^|]*? (?:-[a-zA-Z]*[oO]|--[fF]ormat)([^|]*)"):
        partition = re.search(r"%\.?\d*[PR]|(?i:partition)", asked[1])
        nodes = re.search(r"%\.?\d*[Nn]|(?i:node(?:list|host))", asked[1])
        return bool(partition and nodes and partition.start() < nodes.start())
    return not section.ran(r"\bsinfo\b[^|]* (?:-[a-z]*N|--Node)")


def _exact(cell: str) -> int | None:
    """`64+` stands for nodes of several sizes."""
    return int(cell) if re.fullmatch(r"[0-9]{1,12}", cell) else None


def _is_cut(section: Section, column: str, cell: str) -> bool:
    """Whether sinfo truncated a GRES cell.

    sinfo adds no marker, so go by the width or the ending.
    """
    if asked := section.ran(_GRES_COLUMNS[column]):
        given = next((width for width in asked.groups() if width is not None), _DEFAULT_WIDTH)
        if len(cell) == int(given or 0) > 0:
            return True
    return cell.endswith(_CUT) or not is_whole_gres(cell)


def _node(section: Section, line: Line, names: str, record: Record) -> SlurmNode:
    whole = {
        name: gpus_in(record[name])
        for name in _GRES_COLUMNS
        if name in record and not _is_cut(section, name, record[name])
    }
    gpus, types = whole.get("GRES", (None, ()))
    reason = record.get("REASON")
    cpus = re.fullmatch(r"\d+/(\d{1,9})/\d+/\d+", record.get("CPUS(A/I/O/T)", ""))
    return SlurmNode(
        names=names,
        # `sinfo -R` lists only nodes that are out of service, and gives no state.
        state=record.get("STATE", "drain" if "TIMESTAMP" in record else "").lower() or None,
        partition=record.get("PARTITION", "").rstrip("*") or None,
        reason=None if reason in ("none", "") else reason,
        gpus=gpus,
        gpus_used=whole["GRES_USED"][0] if "GRES_USED" in whole else None,
        gpu_types=types,
        has_cut_gres=any(name in record and name not in whole for name in _GRES_COLUMNS),
        cpus=_exact(record.get("CPUS", "")),
        memory_mib=_exact(record.get("MEMORY", "")),
        free_cpus=int(cpus[1]) if cpus else None,
        **section.at(line),
    )


@reader(
    "slurm-squeue",
    anchor=r"^\s*JOBID[\s|]| PD +0:00 +\d+ \(|\|#(?:RUNNING|PENDING)\|",
    command=r"\bsqueue\b",
    rows=rf".*\b(?:{_JOB_STATE})\b.*",
)
def read_squeue(section: Section) -> Iterator[Fact]:
    """squeue's columns are right-aligned and freely chosen, so cells are recognised by pattern."""
    yield from _node_without_jobs(section)
    has_id_first = "|#" not in section.text
    has_partition = bool(re.search(r"JOBID +PARTITION", section.text))
    for line in section.filled:
        text = line.text.replace("|#", " ").replace("|", " ")[:1000]
        ids = re.findall(r"(?<!\S)\d+(?:_\S+)?(?!\S)", text)
        # In a custom format, small counts can come before the job's id.
        job = next((each for each in ids if has_id_first or len(each) > 3), None)
        state = re.search(rf"(?<!\S)({_JOB_STATE})(?!\S)", text)
        if not job or not state:
            continue
        reason = re.search(
            r"\(([A-Z].*)\)$|\b(Resources|Priority|BadConstraints|ReqNodeNotAvail.*|(?:QOS"
            r"|Assoc)[A-Z]\w+)",
            text,
        )
        origin = section.at(line, job=job)
        partition = text.split()[1] if has_partition else None
        yield SlurmJob(
            state=_STATES.get(state[1], state[1]),
            reason=reason and (reason[1] or reason[2]),
            partition=partition,
            **origin,
        )
        if gres := re.search(r"(?:gres[/:])?gpu[:=]\S+", text):
            yield SlurmRequest(gpus=gpus_in(gres[0])[0], partition=partition, **origin)


def _node_without_jobs(section: Section) -> Iterator[Listing]:
    """An empty listing, if squeue was asked for one node's jobs and printed only a header."""
    asked = section.ran(r"\bsqueue +(?:-w *|--nodelist[= ])([\w.-]+) *$")
    if asked and len(section.filled) == 1 and "JOBID" in section.text:
        origin = section.at(section.filled[0], host=host_name(asked[1]))
        yield Listing(of="slurm-jobs", names=(), view=View(), **origin)


@reader("slurm-sacct", anchor=r"\bJobID[\s|].*\bState\b", rows=_ACCOUNTED_ROW)
def read_sacct(section: Section) -> Iterator[Fact]:
    rows = list(_records(section, r"(?=.*\bJobID\b)(?=.*\bState\b).*\|"))
    for line, record in rows or _ruled_records(section):
        origin = section.at(line, job=record.get("JobID", "").partition(".")[0] or None)
        state = record.get("State", "").rstrip("+")
        yield SlurmJob(state="OUT_OF_MEMORY" if state.startswith("OUT_OF_ME") else state, **origin)
        tres = record.get("AllocTRES") or record.get("ReqTRES") or "+"
        if "." not in record.get("JobID", ".") and ("gpu" in tres or not tres.endswith("+")):
            yield SlurmRequest(gpus=gpus_in(tres)[0], **origin)


def _ruled_records(section: Section) -> Iterator[tuple[Line, Record]]:
    """sacct's default output marks its columns with a line of dashes."""
    spans: list[tuple[int, int]] = []
    names: list[str] = []
    for above, line in zip(section.filled, section.filled[1:], strict=False):
        if re.fullmatch(r"[- ]+", line.text):
            spans = [dashes.span() for dashes in re.finditer("-+", line.text)]
            names = [above.text[start:end].strip() for start, end in spans]
        elif spans:
            yield (
                line,
                {name: line.text[a:b].strip() for name, (a, b) in zip(names, spans, strict=True)},
            )
