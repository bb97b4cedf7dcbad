from retinue.system.programs import find_program


def test_a_program_is_never_found_relative_to_the_current_folder(tmp_path, monkeypatch):
    (program := tmp_path / "tool").touch(0o755)
    monkeypatch.chdir(tmp_path)
    assert [find_program(name, {"PATH": "."}) for name in ("tool", "./tool")] == [None, None]
    assert find_program("tool", {"PATH": str(tmp_path)}) == find_program(str(program), {}) == str(program)
