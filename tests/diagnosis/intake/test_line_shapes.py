from functools import cache

from diagnosis.catalogue import built_in
from diagnosis.facts.errors import ErrorLine
from diagnosis.intake import sieve
from diagnosis.intake.line_shapes import shape_pattern
from diagnosis.intake.pattern_set import PatternSet
from diagnosis.intake.scanning import compile_any
from diagnosis.readers import read, reading
from tests.diagnosis.test_any_size import INCIDENTS
from tests.support.marks import some_of


def test_a_patterns_shape_matches_the_shape_of_each_line_that_the_pattern_matches():
    sieve_patterns = reading._sieve_patterns(built_in())
    patterns = PatternSet(
        (each.decode(), each) for each in sieve_patterns.patterns + sieve_patterns.error_patterns()
    )
    examples = (e for p in built_in().programs.values() for m in p.message for e in m.examples)
    evidence = (line for _, files, _ in INCIDENTS for t in files.values() for line in t.split("\n"))
    loose, checked = cache(lambda pattern: compile_any([shape_pattern(pattern)])), set()
    for line in {*examples, *some_of(sorted(set(evidence)), 10)}:
        for pattern in patterns.all(line):
            assert loose(pattern).search(line.encode().translate(None, b"0123456789abcdef")), line
            checked.add(pattern)
    assert len(checked) > 300


def entry(second, host, text):
    return f"Mar  4 02:{second // 60:02}:{second % 60:02} {host} {text}\n"


def test_folding_a_journals_repeats_keeps_every_error_with_its_count_host_and_times(monkeypatch):
    forms = (
        "kubelet[9]: E0304 02:11:09.{n:06} 9 volumes.go:12] Lost the mount of 7{n:011x}",
        "kernel: I/O error, dev sdb, sector {n:09}",
        "app[{n:05}]: served request {n} in 12 ms",
    )
    lines = [entry(n, f"gpu100{n % 2}", form.format(n=n * 7)) for n in range(600) for form in forms]
    lines[900:900] = [
        entry(300, "gpu1002", forms[0].format(n=1)),
        entry(300, "gpu1000", forms[1].format(n=1).replace("sdb", "sdc")),
    ]
    text = "".join(lines).encode()
    whole = read([text])
    monkeypatch.setattr(sieve, "WHOLE_FILE_BYTES", 0)
    monkeypatch.setattr(sieve, "BLOCK_BYTES", 30_000)
    assert read([text]) == whole
    errors = [each for each in whole.facts if isinstance(each, ErrorLine)]
    assert sorted(each.count for each in errors) == [1, 1, 300, 300, 300, 300]
