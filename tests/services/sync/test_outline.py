from retinue.services.sync.reporting.rendering import as_text, commit_message
from retinue.services.sync.reporting.report import SyncReport


def test_edited_files_that_did_not_fit_are_counted():
    report = SyncReport(result="fixed", agent="coder", attempts=1, edited=("a.py",), more_edited=2)
    assert "coder was asked 1 time, and edited 3 files\n  a.py\n  and 2 more\n" in as_text(report)
    assert "- a.py\n- and 2 more" in commit_message(report, "run")
