"""A small terminal program with Claude Code's input box and hooks, for faults that the real one cannot be
made to have, and for teams too large for it.

Marks in a prompt script the turn: `%%run COMMAND%%` answers with its output, `%%hold FILE%%` works until
the file exists, `%%dialog%%` asks for permission, `%%quiet%%` answers nothing, `%%vanish%%` stops with no
hook as an interrupt does, and `%%compact%%` compacts. Otherwise it answers `NAME: ` and the request's text.
"""

import argparse
import json
import os
import queue
import re
import subprocess
import sys
import termios
import threading
import time
import tty
import uuid
from subprocess import DEVNULL, PIPE, STDOUT

_KEYS = re.compile(rb"\x1b\[200~(.*?)\x1b\[201~|(?!\x1b)[^\x00-\x1f]+|[^\x1b]", re.S)
_LETTER = re.compile(r"\[retinue request (\w+) from .*?\]\n(.*)\n\[End of request", re.S)


class StandIn:
    def __init__(self, options):
        self.options = options
        self.session = options.resume or str(uuid.uuid4())
        settings = options.settings or "{}"
        if not settings.startswith("{"):
            with open(settings) as file:
                settings = file.read()
        self.hooks = json.loads(settings).get("hooks", {})
        self.draft, self.dialog, self.spinner = "", None, ""
        self.prompts, self.drawing = queue.Queue(), threading.Lock()

    def log(self, kind, **fields):
        entry = {"kind": kind, "at": time.time(), "session": self.session, **fields}
        with open(self.options.log, "ab", buffering=0) as file:
            file.write(json.dumps(entry).encode() + b"\n")

    def hook(self, event, **fields):
        payload = {"session_id": self.session, "hook_event_name": event, "cwd": os.getcwd(), **fields}
        answer, started = {}, time.monotonic()
        for hook in (hook for group in self.hooks.get(event, ()) for hook in group["hooks"]):
            # As in the real one, what a hook's shell says, such as "Killed", does not reach the screen.
            done = subprocess.run(
                hook["command"], shell=True, input=json.dumps(payload).encode(), stdout=PIPE, stderr=DEVNULL
            )
            answer |= json.loads(done.stdout or "{}")
        self.log("hook", event=event, seconds=time.monotonic() - started)
        if context := answer.get("hookSpecificOutput", {}).get("additionalContext"):
            self.log("context", text=context)
        return answer

    def draw(self):
        with self.drawing:
            width = os.get_terminal_size().columns
            lines = self.draft.split("\n")
            text = (
                f"[Pasted text #1 +{len(lines) - 1} lines]"
                if len(lines) > 3 or len(self.draft) > 800
                else self.draft
            )
            cut = (
                line[at : at + width - 3]
                for line in text.split("\n")
                for at in range(0, len(line) or 1, width - 3)
            )
            box = [
                "─" * width,
                "\u276f\xa0" + "\r\n  ".join(cut) + "\x1b7",
                "─" * width,
                "  ? for shortcuts\x1b8",
            ]
            question = [
                "─" * width,
                " Do you want to proceed?",
                " \u276f 1. Yes",
                "   2. No",
                " Esc to cancel",
            ]
            rows = [self.spinner, *(question if self.dialog else box)]
            os.write(1, ("\x1b[?2004h\x1b[H\x1b[J" + "\r\n".join(rows)).encode())

    def read_keys(self):
        pending = b""
        while chunk := os.read(0, 65536):
            pending += chunk
            while found := _KEYS.match(pending):
                pending = pending[found.end() :]
                if found[0] == b"\x04":
                    return self.hook("SessionEnd", reason="prompt_input_exit")
                self.press(found[0], found[1])
            self.draw()
        return None

    def press(self, key, pasted):
        if key == b"\r" and self.dialog:
            self.log("approved")
            self.dialog.set()
        elif key == b"\r" and self.options.lost_enters:
            self.options.lost_enters -= 1
        elif key == b"\r" and self.draft:
            self.log("submitted", text=self.draft)
            self.prompts.put(self.draft)
            self.draft = ""
        elif key == b"\x15":
            self.draft = ""
        elif pasted is not None or key >= b" ":
            self.draft += (key if pasted is None else pasted).decode()

    def work(self):
        self.hook("SessionStart", source="resume" if self.options.resume else "startup")
        self.log("ready", pid=os.getpid(), folder=os.getcwd())
        while True:
            prompt, continued = self.prompts.get(), False
            self.hook("UserPromptSubmit", prompt=prompt)
            while (reply := self.turn(prompt)) is not None:
                self.log("answered", request=(letter := _LETTER.search(prompt)) and letter[1], text=reply)
                answer = self.hook("Stop", last_assistant_message=reply, stop_hook_active=continued)
                if not (continued := answer.get("decision") == "block"):
                    break
                self.log("continued", text=(prompt := answer["reason"]))
            self.log("idle")

    def turn(self, prompt):
        letter = _LETTER.search(prompt)
        text = letter[2] if letter else prompt
        if letter and text.endswith(f"retinue inbox {letter[1]}"):
            text = text_of(letter[1])
        self.log("read", request=letter and letter[1], text=text)
        reply = f"{self.options.name}: {text}"
        for request in re.findall(r"You have not answered (\w+)", text) if self.options.mindful else ():
            subprocess.run(
                ["retinue", "reply", request, f"{self.options.name}: {text_of(request)}"], stderr=DEVNULL
            )
        for mark, argument in () if "[End of notice]" in prompt else re.findall(r"%%(\w+) ?(.*?)%%", text):
            if mark == "run":
                started = time.monotonic()
                variables = {**os.environ, "REQUEST": letter[1] if letter else ""}
                done = subprocess.run(
                    argument, shell=True, env=variables, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT, text=True
                )
                self.log(
                    "ran",
                    seconds=time.monotonic() - started,
                    code=done.returncode,
                    text=(reply := done.stdout),
                )
            elif mark == "hold":
                self.hold(argument)
            elif mark == "dialog":
                self.ask_permission()
            elif mark == "compact":
                self.hook("SessionStart", source="compact")
            elif mark in ("quiet", "vanish"):
                return "" if mark == "quiet" else None
        return reply

    def hold(self, path):
        self.spinner = "Done. Idle. Ready for your next message."
        self.draw()
        while not os.path.exists(path):
            time.sleep(0.01)
        self.spinner = "✻ Working… (esc to interrupt)"
        self.draw()

    def ask_permission(self):
        self.dialog = threading.Event()
        self.hook("PermissionRequest", tool_name="Bash")
        self.draw()
        self.dialog.wait()
        self.dialog = None
        self.draw()
        self.hook("PostToolUse", tool_name="Bash")


def text_of(request):
    return json.loads(subprocess.check_output(["retinue", "inbox", request, "--json"]))["text"]


def main():
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for flag in ("--settings", "--resume", "--log", "--name"):
        parser.add_argument(flag)
    for flag in ("--lost-enters", "--status", "--mindful"):
        parser.add_argument(flag, type=int, default=0)
    program = StandIn(parser.parse_known_args()[0])
    before = termios.tcgetattr(0)
    tty.setraw(0)
    program.draw()
    threading.Thread(target=program.work, daemon=True).start()
    program.read_keys()
    os.write(1, b"\x1b[?2004l\x1b[H\x1b[J")
    termios.tcsetattr(0, termios.TCSANOW, before)
    sys.exit(program.options.status)


if __name__ == "__main__":
    main()
