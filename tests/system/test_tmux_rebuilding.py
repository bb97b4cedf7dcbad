"""Windows are surveyed and made again on a real tmux."""

import os
import re
import shutil

import pytest

from retinue.core.team.panes import HostError
from retinue.system.tmux.rebuilding import Blueprint, PaneStart, rebuild
from retinue.system.tmux.syntax import literal
from retinue.system.tmux.windows import read_layout
from tests.support.waiting import wait_until

ODD = [
    "a;b",
    "#{pid} #(touch ran) ## #[x] #S",
    "two\nlines\t\x1b",
    "é \udcff",
    "~ $HOME '\" \\n \\101",
    "-x",
    "$1",
    "=*",
]


def restore(project, tmux, windows):
    made = []
    for window in windows:
        starts = [PaneStart(cell.folder, ()) for cell in window.cells]
        blueprint = Blueprint(f"test_{window.id[1:]}", window, starts, {})
        now = read_layout(project.environ, tmux.socket)
        made += rebuild(project.environ, tmux.socket, now, blueprint, select=window.is_active)
    return made


def looks(tmux):
    window = "#S #I #{?automatic-rename,,#W} #{window_active} #{window_zoomed_flag} #{window_layout}"
    listing = tmux("list-panes", "-a", "-F", f"{window} #P #{{pane_active}} #{{pane_current_path}}")
    without_ids = re.sub(r"(\d+x\d+,\d+,\d+),\d+", r"\1", listing)
    return re.sub(r" [0-9a-f]{4},", " ", without_ids)


def wait_for_programs(tmux):
    """Until its program has started, a pane has no folder, or that of the server."""
    has_started = "#{&&:#{pane_current_path},#{!=:#{pane_current_command},tmux}}"
    wait_until(lambda: "0" not in tmux("list-panes", "-a", "-F", has_started))


def comes_back_the_same(project, tmux):
    wait_for_programs(tmux)
    before, windows = looks(tmux), read_layout(project.environ, tmux.socket).windows
    tmux.kill()
    shutil.rmtree(tmux.folder)
    assert len(restore(project, tmux, windows)) == sum(len(window.cells) for window in windows)
    wait_for_programs(tmux)
    assert looks(tmux) == before
    return windows


def test_layouts_indexes_names_and_focus_come_back_once(project, tmux):
    first, second = tmux.open(), tmux.open()
    for number, way in enumerate(["-h", "-v", "-fv", "-bh"]):
        (folder := project.root / f"folder{number}").mkdir()
        tmux("split-window", way, "-l", "30%", "-t", first, "-c", str(folder), "cat", "-")
    tmux("split-window", "-t", second, "cat", "-", ";", "resize-pane", "-Z", "-t", second)
    tmux("move-window", "-s", second, "-t", "work:7", ";", "rename-window", "-t", second, "named")
    tmux("new-session", "-d", "-s", "other", "-x", "90", "-y", "30", "cat", "-")
    windows = comes_back_the_same(project, tmux)
    assert os.stat(tmux.folder).st_mode & 0o777 == 0o700
    tmux("kill-window", "-t", "work:7")
    assert restore(project, tmux, windows) == []


def test_odd_names_stay_text(project, tmux):
    tmux.open()
    for name in ODD:
        (folder := project.root / name).mkdir()
        pane = tmux(
            "new-session", "-dPF", "#{pane_id}", "-s", literal(name), "-c", literal(str(folder)), "cat", "-"
        )
        tmux("rename-window", "-t", pane, "--", literal(name))
    comes_back_the_same(project, tmux)
    assert not list(project.root.rglob("ran"))


def test_the_users_numbering_is_kept(project, tmux):
    settings = ["base-index 1", "pane-base-index 1", "renumber-windows on"]
    (project.home / ".tmux.conf").write_text("".join(f"set -g {each}\n" for each in settings))
    first = tmux.open()
    tmux("source-file", str(project.home / ".tmux.conf"), ";", "move-window", "-r")
    tmux("split-window", "-d", "-t", first, "cat", "-")
    tmux("select-window", "-t", tmux.open())
    comes_back_the_same(project, tmux)


def test_a_window_that_two_sessions_share_is_listed_once(project, tmux):
    pane = tmux.open()
    tmux("new-session", "-d", "-t", "work", "-s", "workview")
    (window,) = read_layout(project.environ, tmux.socket).windows
    assert (window.session, [cell.pane for cell in window.cells]) == ("work", [pane])


def test_no_server_is_started_in_another_users_folder(project, tmux):
    if os.geteuid():
        pytest.skip("the tests do not run as root")
    tmux.open()
    windows = read_layout(project.environ, tmux.socket).windows
    tmux.kill()
    os.chown(tmux.folder, 65534, 65534)
    with pytest.raises(HostError, match="belongs to another user"):
        restore(project, tmux, windows)
    assert read_layout(project.environ, tmux.socket) is None
