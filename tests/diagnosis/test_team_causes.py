"""A team's causes in the engine: their files, their patterns and their rows."""

import hashlib
import json
import subprocess
import sys
from dataclasses import replace

import pytest

import diagnosis
from diagnosis.catalogue import built_in
from diagnosis.intake.shortlist import Shortlist
from diagnosis.pipeline import diagnose_paths
from diagnosis.render import RENDERERS
from diagnosis.team_causes.extended_catalogue import catalogue_with
from diagnosis.team_causes.files import BadCauses, CauseFile, as_toml, read_files, read_folders
from diagnosis.team_causes.patterns import LineMatcher, why_unusable
from diagnosis.team_causes.proposal import propose_pattern
from diagnosis.version import facts_version, reader_version
from tests.support.team_causes import LICENCE, LICENCE_ERROR

FILE = r"""# Ours
[cause."team.loader-licence"]
layer = "application"
title = "The licence server is unreachable"
matches = [
  'LICSRV: no seat after \d+ tries',
  'LICSRV: lease \w+ expired',
]
examples = ["LICSRV: no seat after 5 tries"]
"""
# Each pattern uses syntax that the sieve has to rewrite. None of the lines has an error's form.
ODD = {
    r"\Ashard (?P<rank>\w+) went quiet\z": "shard seven went quiet",
    r"(?i)mirror [\w-.]+ is STALE": "Mirror eu-1.corp is stale",
    r'\Qquota "a^b" (used)\E': 'quota "a^b" (used)',
    r"^décodeur bloqué à \d+%$": "décodeur bloqué à 40%",
    r"cafe[[:digit:]]{2} \x66aded": "cafe12 faded",
    r"relay .+ went dark": "relay 9 went dark",
}
CATALOGUE = catalogue_with(
    (
        replace(LICENCE, version=3),
        *(
            replace(LICENCE, id=f"team.odd-{at}", matches=(pattern,), examples=())
            for at, pattern in enumerate(ODD)
        ),
    )
)


def diagnosed(tmp_path, text, symptom=""):
    (path := tmp_path / "log.txt").write_text(text)
    return diagnose_paths([path], symptom, catalogue=CATALOGUE)


def test_a_matched_error_becomes_the_teams_supported_row(tmp_path):
    result = diagnosed(tmp_path, LICENCE_ERROR)
    (row,) = result.rows
    assert (row.cause, row.status, row.source) == (LICENCE.id, "supported", "team")
    assert (row.owner, row.remedy, row.cause_version) == ("Data platform", LICENCE.remedy, 3)
    assert (row.next_check.command, row.next_check.manual) == ("licstat --node gpu-07", True)
    assert (result.unexplained, result.layers["application"]) == ((), "fault")
    assert diagnose_paths([tmp_path / "log.txt"]).unexplained
    for name in ("table", "markdown"):
        text = RENDERERS[name](result)
        assert "the team's cause, version 3" in text
        assert LICENCE.runbook in text


def test_an_error_is_explained_by_a_match_on_its_last_line(tmp_path):
    result = diagnosed(tmp_path, f"Error: cannot start\n\nCaused by:\n    {LICENCE.examples[0]}\n")
    assert ([row.cause for row in result.rows], result.unexplained) == ([LICENCE.id], ())
    assert diagnose_paths([tmp_path / "log.txt"]).unexplained


def test_a_pattern_copied_from_a_wiki_still_matches():
    assert LineMatcher(["no\u00a0seat for \u201cx\u201d"]).matches('no seat for "x"')


def test_the_reporters_words_only_open_it(tmp_path):
    (row,) = diagnosed(tmp_path, "hello\n", symptom=LICENCE.examples[0]).rows
    assert (row.cause, row.status) == (LICENCE.id, "open")


def test_a_pattern_does_not_bridge_two_lines(tmp_path):
    text = "the relay for the second rack started as usual today\nthe sky went dark\n"
    assert diagnosed(tmp_path, text).rows == ()


@pytest.mark.parametrize("filler", [3, 9000])
@pytest.mark.parametrize("prefix", ["", "Jan  5 09:00:00 gpu-07 app[3]: ", "##[debug]"])
def test_patterns_match_any_line_at_any_size(tmp_path, prefix, filler):
    assert [why_unusable(each) for each in ODD] == [None] * len(ODD)
    routine = [
        f"{prefix}served request {n} from the cache in good time, as usual" for n in range(filler)
    ]
    lines, expected = list(routine), {}
    for at, line in enumerate(ODD.values()):
        lines.append(prefix + line)
        expected[f"team.odd-{at}"] = len(lines)
        lines += routine[:40]
    result = diagnosed(tmp_path, "\n".join(lines) + "\n")
    assert {row.cause: row.citations[0].lines[0] for row in result.rows} == expected
    assert result.incomplete == ()


def test_the_sieve_takes_more_patterns_than_one_filter_holds():
    words = [hashlib.sha256(bytes(n)).hexdigest().encode() for n in range(1500)]
    shortlist = Shortlist(words)
    assert len(shortlist._filters) > 1
    assert shortlist.of(words[3] + words[-1]) == {3, len(words) - 1}


def test_cached_facts_depend_on_the_patterns_alone():
    def key(**changes):
        return facts_version(catalogue_with((replace(LICENCE, **changes),)))

    assert catalogue_with(()) is built_in()
    assert facts_version(built_in()) == reader_version() != key()
    assert key() == key(remedy="Wait.", version=2) != key(matches=("no seat",))


@pytest.mark.parametrize(
    "pattern",
    [".*", r"\w+ \d+", "error", "(?i)failed", "no seat|", r"LICSRV|\d", "[a-z ]{20}", "(LICSRV)?"],
)
def test_a_pattern_that_matches_nearly_anything_is_refused(pattern):
    assert "nearly anything" in why_unusable(pattern)


@pytest.mark.parametrize(
    ("line", "alike"),
    [
        (LICENCE_ERROR.strip(), "ERROR LICSRV: no seat after 12 tries on lic-9.other.example"),
        ("cannot map /mnt/a/b.bin (3.5 GiB) in 30s", "cannot map /x/y (12.25 GiB) in 4s"),
        (
            "peer 10.0.0.1:80 dropped job 9f3a77c1 twice",
            "peer 10.9.8.7:8443 dropped job deadbeef twice",
        ),
        ("lost GPU-8a1f-77 at 0000:3b:00.0 for good", "lost GPU-ffff-1 at 0000:af:00.0 for good"),
        ("broker zeus refused us [fatal]", "broker hera-2 refused us [fatal]"),
        ("no seat left for user dana, giving up", "no seat left for user li.wei, giving up"),
        ("quota hit (user=dana) on scratch", "quota hit (user=omar) on scratch"),
        ("User 'dana' holds no lease", "User 'omar@lab.example' holds no lease"),
        ("lease denied, username: dana, try later", "lease denied, username: omar, try later"),
        ("broker at atlas:8443 vetoed it", "broker at titan:443 vetoed it"),
        ("ring of pod lab/train-xqzzt is full", "ring of pod prod/eval-bcdfg is full"),
        ("lease ended Monday, 5 January 2026 here", "lease ended Friday, 6 March 2026 here"),
        ("sync to s3://acme/x?y=1 was vetoed", "sync to gs://b was vetoed"),
        (
            "vault said no to the lease token=[secret-1] ok",
            "vault said no to the lease token=[secret-4]",
        ),
    ],
)
def test_a_proposed_pattern_masks_what_varies(line, alike):
    pattern = propose_pattern(line, names=["zeus"])
    assert LineMatcher([pattern]).matches(alike), pattern
    assert why_unusable(pattern) is None
    assert not any(map(str.isdigit, pattern))


def test_a_proposed_pattern_keeps_an_xids_code():
    line = "NVRM: Xid (PCI:0000:3b:00): {}, pid={}, name=python"
    matcher = LineMatcher([propose_pattern(line.format(199, 1))])
    assert [matcher.matches(line.format(code, 22)) for code in (199, 13)] == [True, False]


def test_no_pattern_is_proposed_for_a_line_without_words():
    assert propose_pattern("12 0x7f /a/b") == ""


@pytest.mark.parametrize(
    ("old", "new", "line", "says"),
    [
        ('unreachable"', "unreachable", 4, "not valid TOML"),
        (r"'LICSRV: lease \w+ expired'", r'"LICSRV: \d"', 7, "single quotes"),
        (r"lease \w+", "lease (?=x)", 7, "not an RE2 pattern"),
        (r"LICSRV: lease \w+ expired", ".+", 7, "nearly anything"),
        ("after 5 tries", "after many tries", 9, "No pattern matches example 1"),
        ('"application"', '"app"', 3, "must be one of device"),
        ("title =", "titel =", 4, "`titel` is none of"),
        ('layer = "application"', "", 2, "needs `layer`"),
        ('"team.loader-licence"', '"device.mine"', 2, "An id is"),
        ('"team.loader-licence"', "team.loader-licence", 2, "with the quotes"),
        ("[cause.", "[causes.", 2, "does not belong"),
        ('["LICSRV: no seat after 5 tries"]', '"x"', 9, "list of strings"),
        ("examples", 'runbook = "javascript:alert(1)"\nexamples', 9, "http"),
        ("examples", 'check = "a\\nb"\nexamples', 9, "one line"),
        ("examples", 'look_for = "a seat"\nexamples', 9, "and no check"),
        ("examples", 'owner = "a\\u0007b"\nexamples', 9, "control character"),
        ("examples", "owner = '" + "x" * 300 + "'\nexamples", 9, "at most"),
        ("The licence server is unreachable", " ", 4, "needs a title"),
        ("after 5 tries", "after 5 tries\\nagain", 9, "must be one line"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(old, new, line, says):
    text = FILE.replace(old, new)
    windows = text.replace("\n", "\r\n")
    for data in (text.encode(), windows.encode("utf-8-sig"), windows.encode("utf-16")):
        with pytest.raises(BadCauses) as refused:
            read_files([CauseFile("ours.toml", data)])
        assert str(refused.value).startswith(f"ours.toml, line {line}: ")
        assert says in str(refused.value)


def test_what_is_written_is_read_back():
    odd = replace(
        LICENCE,
        id="team.b",
        remedy='Two\n"lines" \\ é 😀',
        matches=(r"it's \d+ gone",),
        examples=(),
    )
    causes = [replace(LICENCE, version=2), odd]
    assert list(read_files([CauseFile("x", as_toml(causes).encode())])) == causes


def test_a_folder_skips_hidden_copies_and_refuses_a_repeated_id(tmp_path):
    for name in ("a.toml", "..data/a.toml", "README.md"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(FILE)
    assert [each.id for each in read_folders([tmp_path, tmp_path])] == [LICENCE.id]
    (tmp_path / "b.toml").write_text(FILE)
    with pytest.raises(BadCauses, match=r"b\.toml, line 2: .* also in .*a\.toml"):
        read_folders([tmp_path])


def test_the_command_and_the_python_api_read_a_folder(tmp_path):
    (causes := tmp_path / "causes").mkdir()
    (causes / "ours.toml").write_text(FILE)
    (log := tmp_path / "log").write_text(LICENCE_ERROR)
    command = [sys.executable, "-c", "from incidents.cli import main; raise SystemExit(main())"]
    command += ["diagnose", log, "--format", "json", "--causes", causes]
    printed = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert printed == diagnosis.diagnose([log], causes=causes)
    assert (printed["rows"][0]["source"], printed["rows"][0]["remedy"]) == ("team", None)

    (causes / "ours.toml").write_text(FILE.replace("lease ", "lease ("))
    refused = subprocess.run(command, capture_output=True, text=True)
    assert (refused.returncode, refused.stdout, refused.stderr.count("\n")) == (2, "", 1)
    assert "ours.toml, line 7" in refused.stderr
