import json
from pathlib import Path

import pytest

import tapemagic
from tests.views import reports

FORMAT_1 = Path(__file__).with_name("format-1.json")


@pytest.mark.parametrize(
    "make", [reports.healthy, reports.cut, reports.deep, reports.odd_norms, reports.hostile]
)
def test_a_saved_report_loads_again(make, tmp_path):
    make().save(tmp_path / "report.json")
    assert tapemagic.load(tmp_path / "report.json") == make()


def test_a_file_of_format_1_stays_readable():
    """Never regenerate this file: it stands for those that users have saved."""
    report = tapemagic.load(FORMAT_1)
    assert [finding.cause for finding in report.findings] == ["state-write", "state-write"]
    assert "history[:, t, :].assign(new)" in str(report)
    assert [source.status for source in report.gradient_calls[0].sources] == ["none"] * 3


def test_unknown_keys_are_skipped_and_absent_ones_default(tmp_path):
    data = reports.cut().to_dict()
    data["findings"][0]["added_later"] = 1
    del data["findings"][0]["chain"]
    (tmp_path / "report.json").write_text(json.dumps(data))
    assert tapemagic.load(tmp_path / "report.json") == reports.cut()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:200], "is damaged or is not a tapemagic report"),
        (lambda text: "", "invalid JSON"),
        (lambda text: "[1]", "is not a tapemagic report"),
        (lambda text: '{"format_version": 1}', "report.gradient_calls is missing"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 2'), "newer tapemagic"),
        (lambda text: text.replace('"error"', '"fatal"'), r"findings\[0\].severity cannot be 'fatal'"),
        (lambda text: text.replace('"line": 14', '"line": "14"'), "location.line cannot be '14'"),
        (lambda text: text.replace('"norm": 0.5', '"norm": NaN'), "norm cannot be nan"),
        (lambda text: text.replace('"fix"', '"fox"'), r"findings\[0\].fix is missing"),
        (lambda text: text.replace('"end": "loss"', '"end": "lost"'), "no node 'lost'"),
    ],
)
def test_a_bad_file_gets_a_clear_error(damage, message, tmp_path):
    file = tmp_path / "report.json"
    file.write_text(damage(json.dumps(reports.cut().to_dict())))
    with pytest.raises(ValueError, match=message):
        tapemagic.load(file)


def test_only_json_and_html_are_written(tmp_path):
    with pytest.raises(ValueError, match=r"must end in \.json or \.html"):
        reports.cut().save(tmp_path / "report.pdf")
    assert not list(tmp_path.iterdir())


def test_a_page_does_not_load(tmp_path):
    reports.cut().save(tmp_path / "report.html")
    with pytest.raises(ValueError, match=r"only a report saved as \.json loads"):
        tapemagic.load(tmp_path / "report.html")
