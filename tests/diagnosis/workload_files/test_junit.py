import pytest

from diagnosis.analyses.bad_input import BadInput
from diagnosis.workload_files.junit import read_junit
from diagnosis.workload_files.text import TextFile, read_path
from tests.diagnosis.support import PUBLIC, needs_public


def cases(body):
    return read_junit(TextFile("r.xml", f'<testsuite name="s">{body}</testsuite>')).cases


@needs_public
@pytest.mark.parametrize(
    ("name", "outcomes", "failing", "said"),
    [
        ("bazel", "f", "bazel/failing_absl_test", "No module named"),
        ("jest", "pffffs", "Test 1 › Test 1.1::Failing test", "toBeTruthy"),
        ("nested-suites", "ppppp", None, None),
        ("pytest-fail", "pspfp", "test.test_spark.SparkTests::test_rsh_events", "143 != 0"),
        ("surefire", "sf", "org.apache.pulsar.AddMissingPatchVersionTest::testVersionStrings", "1.2.1"),
    ],
)  # fmt: skip
def test_public_dialects(name, outcomes, failing, said):
    found = read_junit(read_path(str(PUBLIC / f"junit/{name}.xml")))
    assert "".join(case.outcome[0] for case in found.cases) == outcomes
    assert not found.is_cut
    first = next((case for case in found.cases if case.outcome == "failed"), None)
    assert (first and first.name) == failing
    assert not first or said in first.output


def test_a_retry_within_the_run_keeps_the_first_failure():
    [flaky, failed] = cases(
        '<testcase name="a"><flakyFailure message="late"><stackTrace>at x</stackTrace></flakyFailure></testcase>'
        '<testcase name="b"><failure/><rerunFailure message="again"/></testcase>'
    )
    assert (flaky.outcome, flaky.message, failed.outcome) == ("retried", "late", "failed")
    assert "at x" in flaky.output


def test_googletest_and_ctest_statuses():
    found = cases(
        "".join(f'<testcase name="{s}" status="{s}"/>' for s in ("run", "notrun", "fail"))
    )
    assert [case.outcome for case in found] == ["passed", "skipped", "failed"]


def test_a_case_inherits_its_suites_owner():
    owned = '<properties><property name="owner" value="{}"/></properties>'
    found = cases(
        f'{owned.format("core")}<testcase name="a"/><testcase name="b">{owned.format("gfx")}</testcase>'
    )
    assert [case.owner for case in found] == ["core", "gfx"]


def test_colour_codes_that_xml_forbids_are_dropped():
    [case] = cases('<testcase name="a"><failure>&#27;[31mred\x07&#x0;</failure></testcase>')
    assert case.message == "red"


@pytest.mark.parametrize("end", ["", "<testc", '<testcase name="b">', '<testcase name="b"><failure><![CDATA[x'])  # fmt: skip
def test_a_file_that_stops_short_gives_its_whole_cases(end):
    found = read_junit(
        TextFile("r.xml", f'<testsuites><testsuite name="s"><testcase name="a"/>{end}')
    )
    assert ([case.name for case in found.cases], found.is_cut) == (["s::a"], True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("5 passed in 3s", "line 1: not XML"),
        ("<coverage/>", "not JUnit"),
        ('<!DOCTYPE t [<!ENTITY a "b">]><testsuite>&a;</testsuite>', "entities"),
        ("<testsuite>" * 3000 + "</testsuite>" * 3000, "too deeply"),
    ],
    ids=range(4),
)
@pytest.mark.usefixtures("deep_stack")
def test_bad_input_names_its_cause(text, cause):
    with pytest.raises(BadInput, match=cause):
        read_junit(TextFile("r.xml", text))


def test_a_suites_own_error_is_a_failure():
    text = '<testsuite name="gpu" errors="1"><error message="setup crashed"/></testsuite>'
    [case] = read_junit(TextFile("a.xml", text)).cases
    assert (case.name, case.outcome, case.message) == ("gpu", "failed", "setup crashed")
