"""The host port against a real tmux."""

import json
import os
import shutil
import signal
import sys

import pexpect
import pytest
from msgspec.structs import replace

from retinue.core.team.panes import HostError, InputUncertainError, PaneAddress
from retinue.system import limits
from retinue.system.tmux.host import Tmux
from tests.support.waiting import wait_until

ODD = [
    "a;",
    ";",
    "#{pid} #(true) ## #[x] ##[y] #S,}",
    "two\nlines\t",
    "\udcff\u00e9",
    "~ $HOME '\" \\ %1",
    "-x",
]
START, END = b"\x1b[200~", b"\x1b[201~"


@pytest.fixture
def host(project):
    return Tmux(project.environ)


class Recorder:
    """A pane that keeps every byte that it is sent."""

    def __init__(self, tmux, host, *, brackets=True, beside=None):
        self.tmux, self.host = tmux, host
        self.id = tmux("split-window", "-dPF", "#{pane_id}", "-t", beside, "sh") if beside else tmux.open()
        self.file = tmux.project.root / f"input{self.id}"
        self.file.unlink(missing_ok=True)
        mode = "h" if brackets else "l"
        tmux.type(
            self.id, rf"stty raw -echo; printf '\033[?2004{mode}%s' RE ADY; exec cat > {self.file.name}"
        )
        wait_until(lambda: "READY" in tmux.screen(self.id) and self.file.exists())
        self.pane = self.look()

    def look(self):
        return look(self.tmux, self.host, self.id)

    def received(self):
        self.tmux("send-keys", "-t", self.id, "-l", "<end>")
        wait_until(lambda: self.file.read_bytes().endswith(b"<end>"))
        assert self.tmux("list-buffers") == ""
        return self.file.read_bytes().removesuffix(b"<end>")


def look(tmux, host, pane):
    return {found.place.pane: found for found in host.list(tmux.socket)}.get(pane)


def is_refused(host, pane):
    return (host.input(pane, "text"), host.input(pane, None)) == (False, False)


@pytest.mark.parametrize(
    "text", ["ends with;", "one\ntwo\n", '-x ~ $HOME #{pid} %1 \\ " \u00e9', "x" * 2**20], ids=len
)
def test_a_paste_arrives_exactly_and_enter_follows(tmux, host, text):
    recorder = Recorder(tmux, host)
    assert host.input(recorder.pane, text) and host.input(recorder.pane, None)
    assert recorder.received() == START + text.encode() + END + b"\r"


def test_a_program_that_asked_for_no_brackets_gets_none_and_no_enter(tmux, host):
    recorder = Recorder(tmux, host, brackets=False)
    assert host.input(recorder.pane, "one\r\ntwo") and host.input(recorder.pane, "")
    assert recorder.received() == b"one\ntwo"


def test_text_cannot_end_its_paste_or_press_a_key(tmux, host):
    recorder = Recorder(tmux, host)
    assert host.input(recorder.pane, "a\x1b[201~\r\x03\0\x9bb")
    assert recorder.received() == START + "a\ufffd[201~\ufffd\ufffd\ufffd\ufffdb".encode() + END


@pytest.mark.parametrize(
    ("begin", "end", "word"),
    [("copy-mode", "copy-mode -q", "copy mode"), ("select-pane -d", "select-pane -e", "disabled")],
)
def test_a_hindrance_that_came_after_the_look_stops_input(tmux, host, begin, end, word):
    recorder = Recorder(tmux, host)
    tmux(*begin.split(), "-t", recorder.id)
    assert is_refused(host, recorder.pane)
    assert word in recorder.look().hindrance
    tmux(*end.split(), "-t", recorder.id)
    assert (recorder.look().hindrance, recorder.received()) == ("", b"")


def test_synchronised_panes_get_nothing(tmux, host):
    first = Recorder(tmux, host)
    second = Recorder(tmux, host, beside=first.id)
    tmux("set-option", "-w", "-t", first.id, "synchronize-panes", "on")
    assert is_refused(host, first.pane)
    assert "synchronised" in first.look().hindrance
    tmux("set-option", "-w", "-t", first.id, "synchronize-panes", "off")
    assert first.received() == second.received() == b""


def test_a_pane_id_of_a_former_server_reaches_nothing(tmux, host):
    former = Recorder(tmux, host).pane
    tmux.kill()
    assert not host.list(tmux.socket) and is_refused(host, former)
    recorder = Recorder(tmux, host)
    assert recorder.pane.place == former.place
    former = replace(former, pid=recorder.pane.pid)
    assert is_refused(host, former)
    for act in (host.capture, host.focus, lambda pane: host.mark(pane, "mine")):
        with pytest.raises(HostError, match="has been replaced"):
            act(former)
    assert (recorder.look().marker, recorder.received()) == ("", b"")


def test_a_respawned_pane_keeps_its_marker_and_is_another(tmux, host):
    pane = tmux.open()
    host.mark(look(tmux, host, pane), "mine")
    former = look(tmux, host, pane)
    tmux("respawn-pane", "-k", "-t", pane)
    assert look(tmux, host, pane).marker == "mine"
    assert is_refused(host, former)


def test_a_missing_or_dead_pane_is_not_taken_for_its_neighbour(tmux, host):
    recorder = Recorder(tmux, host)
    missing, dead = (look(tmux, host, tmux.open()) for _ in range(2))
    tmux("kill-pane", "-t", missing.place.pane)
    tmux("set-option", "-g", "remain-on-exit", "on")
    tmux.type(dead.place.pane, "exit")
    wait_until(lambda: len(host.list(tmux.socket)) == 1)
    assert is_refused(host, missing) and is_refused(host, dead)
    with pytest.raises(HostError, match="is gone"):
        host.capture(missing)
    assert recorder.received() == b""


def test_input_needs_the_marker_that_was_seen(tmux, host):
    recorder = Recorder(tmux, host)
    for marker in [*ODD, ""]:
        former = recorder.look()
        host.mark(former, marker)
        assert recorder.look().marker == marker
        assert is_refused(host, former) and host.input(recorder.look(), None)
    assert recorder.received() == b"\r" * (len(ODD) + 1)


def test_a_split_takes_words_folders_and_variables_as_text(project, tmux, host):
    pane = look(tmux, host, tmux.open())
    folder = project.root / " ".join(ODD)
    folder.mkdir()
    code = "import json, os, sys; json.dump([sys.argv[1:], os.environ['ODD']], open('seen', 'w')); input()"
    place = host.split(pane, [sys.executable, "-c", code, *ODD, ""], str(folder), {"ODD": "".join(ODD)})
    seen = wait_until(lambda: (folder / "seen").exists() and (folder / "seen").read_text())
    assert json.loads(seen) == [[*ODD, ""], "".join(ODD)]
    assert look(tmux, host, place.pane).folder == str(folder)
    assert tmux("display-message", "-p", "#{pane_id}") == pane.place.pane

    (program := project.write("one word; $x", "#!/bin/sh\ntouch ran")).chmod(0o755)
    host.split(pane, [str(program)], str(project.root), {})
    wait_until((project.root / "ran").exists)
    with pytest.raises(HostError, match="not a folder"):
        host.split(pane, ["true"], str(folder / "missing"), {})


def test_a_capture_has_colours_history_and_the_cursor(tmux, host):
    pane = look(tmux, host, tmux.open())
    tmux.type(pane.place.pane, r"seq 60; printf '\033[31mred\033[?25l'; read")
    wait_until(lambda: "60\nred" in tmux.screen(pane.place.pane))
    screen, longer = host.capture(pane), host.capture(pane, 5)
    assert (len(screen.lines), screen.cursor, longer.cursor) == (40, (3, 39), (3, 44))
    assert screen.lines[-1].startswith("\x1b[31mred") and longer.lines[5:] == screen.lines


def test_focus_brings_a_person_to_the_pane_and_their_keys_show(project, tmux, host):
    first = tmux.open()
    other = tmux("new-session", "-dPF", "#{pane_id}", "sh")
    host.focus(look(tmux, host, other))
    assert not look(tmux, host, other).is_typed_in
    with pexpect.spawn("tmux", ["-S", tmux.socket, "attach", "-t", "work"], env=project.environ) as person:
        wait_until(lambda: tmux("list-clients", "-F", "#{pane_id}") == first)
        host.focus(look(tmux, host, other))
        assert tmux("list-clients", "-F", "#{pane_id}") == other
        person.send("x")
        wait_until(lambda: look(tmux, host, other).is_typed_in)
        assert not look(tmux, host, first).is_typed_in


def test_the_variables_name_a_place(host):
    assert host.identify({"TMUX": "/a,b/socket,12,0", "TMUX_PANE": "%3"}) == PaneAddress("/a,b/socket", "%3")
    assert host.identify({"TMUX": "/socket,12,0", "TMUX_PANE": "work:1"}) is None
    assert host.identify({"TMUX_PANE": "%3"}) is None


def failure_of(host, tmux):
    with pytest.raises(HostError) as caught:
        host.list(tmux.socket)
    return caught.value.code


def test_only_a_server_that_is_gone_lists_as_empty(project, tmux, host):
    assert not host.list(tmux.socket)
    tmux.open()
    assert failure_of(Tmux({"PATH": str(project.root)}), tmux) == "no_tmux"
    if sys.platform == "linux":
        os.rename(tmux.socket, f"{tmux.socket}.moved")
        assert failure_of(host, tmux) == "host_hidden"
        os.rename(f"{tmux.socket}.moved", tmux.socket)
    tmux("set-option", "-g", "exit-empty", "off", ";", "kill-session")
    assert not host.list(tmux.socket)


def test_a_denied_socket_is_not_taken_for_a_server_that_is_gone(project, tmux, host):
    recorder = Recorder(tmux, host)
    if not os.geteuid():
        if not (setpriv := shutil.which("setpriv")):
            pytest.skip("setpriv is not installed, and root is denied nothing without it")
        humbled = f'exec {setpriv} --bounding-set -all --inh-caps -all {shutil.which("tmux")} "$@"'
        project.write("bin/tmux", f"#!/bin/sh\n{humbled}").chmod(0o755)
        host = Tmux({"PATH": str(project.root / "bin")})
    assert host.list(tmux.socket)
    os.chmod(tmux.socket, 0)
    try:
        assert failure_of(host, tmux) == "host_denied"
        with pytest.raises(HostError, match="sandbox") as caught:
            host.input(recorder.pane, "text")
    finally:
        os.chmod(tmux.socket, 0o600)
    assert not isinstance(caught.value, InputUncertainError) and recorder.received() == b""


def test_a_stopped_server_is_silent_and_types_nothing_later(tmux, host, monkeypatch):
    recorder = Recorder(tmux, host)
    server = int(tmux("display-message", "-p", "#{pid}"))
    monkeypatch.setattr(limits, "TMUX_ANSWER_SECONDS", 0.2)
    os.kill(server, signal.SIGSTOP)
    try:
        assert failure_of(host, tmux) == "host_silent"
        with pytest.raises(InputUncertainError):
            host.input(recorder.pane, "late")
    finally:
        os.kill(server, signal.SIGCONT)
    assert recorder.received() == b""
