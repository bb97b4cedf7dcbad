import sys

import pytest

from retinue.codegen.document.sources import Sources
from retinue.codegen.runner.cache import CacheEntry
from retinue.codegen.runner.jobs import Convert


@pytest.mark.parametrize("library", ["msgspec", "PyYAML", "yaml_rs", "graphql_core", "click"])
def test_the_key_follows_the_libraries_that_read_documents_and_no_other(tmp_path, monkeypatch, library):
    def key():
        return CacheEntry(tmp_path, Convert(as_yaml=False), Sources("api", {"api": b"{}"})).path

    (installed := tmp_path / f"site-packages/{library}-1.0.dist-info").mkdir(parents=True)
    monkeypatch.setattr(sys, "path", [*sys.path, str(installed.parent)])
    before = key()
    installed.rename(installed.with_name(f"{library}-1.1.dist-info"))
    assert (key() == before) == (library == "click")
