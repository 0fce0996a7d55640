"""Facts about Slurm nodes and jobs."""

import re

from diagnosis.facts.base import Fact, record

MAX_HOSTS = 20_000


@record
class SlurmNode(Fact):
    """One node, or one `sinfo` line that stands for several."""

    names: str
    state: str | None = None
    partition: str | None = None
    reason: str | None = None
    gpus: int | None = None
    gpus_used: int | None = None
    gpu_types: tuple[str, ...] = ()
    cpus: int | None = None
    memory_mib: int | None = None
    free_cpus: int | None = None
    # Memory that no job has been granted, whatever is really in use.
    free_memory_mib: int | None = None


@record
class SlurmJob(Fact):
    state: str | None = None
    reason: str | None = None
    partition: str | None = None


@record
class SlurmRequest(Fact):
    """What a job asks for. Zero GPUs is stated only where the whole request was shown."""

    gpus: int | None
    gpus_per_node: int | None = None
    gpu_type: str | None = None
    cpus_per_node: int | None = None
    memory_mib: float | None = None
    partition: str | None = None


@record
class GresConfig(Fact):
    """The GPUs that gres.conf lists for a node."""

    names: str | None
    gpus: int


def host_list(text: str) -> list[str]:
    """`gn[01,07-08],login1` as gn01, gn07, gn08 and login1. Very long lists are cut."""
    names: list[str] = []
    for prefix, ranges, suffix in re.findall(r"([^,\s\[]+)(?:\[([\d,-]+)\]([^,\s]*))?", text):
        names += [] if ranges else [prefix]
        for low, high in re.findall(r"(\d{1,9})(?:-(\d{1,9}))?", ranges):
            numbers = range(int(low), int(high or low) + 1)[: max(MAX_HOSTS - len(names), 0)]
            names += [f"{prefix}{number:0{len(low)}}{suffix}" for number in numbers]
    return names
