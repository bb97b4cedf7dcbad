import pytest

from retinue.services.sync.uses import sources as source_files
from retinue.services.sync.uses.sources import SourceFiles


@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
def test_a_file_past_the_limit_never_passes_for_whole(tmp_path, end):
    fitting = (b"#" * (64 - len(end)) + end) * (source_files.SOURCE_BYTES // 64)
    (tmp_path / "fits.py").write_bytes(fitting)
    (tmp_path / "over.py").write_bytes(fitting + b"#")
    sources = SourceFiles(tmp_path.resolve(), {})
    assert [sources.program(path).is_whole for path in sources.paths] == [True, False]


def test_a_walk_that_stops_among_generated_files_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(source_files, "SOURCE_FILES", 2)
    for folder in ("api/.retinue", "src"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "api/.retinue/files.json").write_text('{"files": {"a.py": "", "b.py": ""}}')
    for name in ("api/a.py", "api/b.py", "src/app.py"):
        (tmp_path / name).touch()
    assert SourceFiles(tmp_path.resolve(), {}).notes == ["Only the first 2 files were searched for uses."]
