"""Runs `retinue` in a fork of a process that has already imported it.

Importing is most of a short command's time. The fork is still a process of its own, with its own arguments,
environment, folder, streams and exit status. It cannot show what a command imports, or fails to import.
"""

import atexit
import gc
import os
import pickle
import pkgutil
import re
import runpy
import select
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec

import retinue

# These are large and seldom used by a command, and every fork would pay for their memory.
_NOT_PRELOADED = ("codegen.generators", "cluster", "models.local", "price_list", "telemetry")
# Retinue imports these inside functions.
_PRELOADED_LIBRARIES = ("anyio._backends._asyncio", "httpcore2", "jsonschema_rs", "truststore", "yaml_rs")
# A fork can overwrite the server's arguments and environment in /proc, but cannot lengthen them.
_PADDING = "x" * 4096
_LOCALE = {"LANG": "C.UTF-8"}
_READ_AT_START = re.compile("LANG|LC_|LD_|TZ|PYTHON(?!PATH)")
_STREAMS = {"stdin", "stdout", "stderr"}
_OPTIONS = {*_STREAMS, "cwd", "env", "text", "encoding"}


class ForkServer:
    """Starts the warm process on first use, and asks it for forks."""

    def __init__(self):
        self._socket = self._process = None

    def popen(self, argv, **options):
        """Start a command as `subprocess.Popen` does: in a fork if that is the same, or else afresh."""
        if not _can_fork(options):
            return subprocess.Popen(argv, **options)
        if not self._process:
            self._socket, theirs = socket.socketpair()
            with theirs:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", __file__, _PADDING],
                    env=_LOCALE | {"PADDING": _PADDING},
                    stdin=theirs,
                    stdout=subprocess.PIPE,
                )
        return _ForkedProcess(self._socket, argv, **options)

    def close(self):
        if self._process:
            self._socket.close()
            self._process.communicate()


def _can_fork(options):
    """Tell whether a fork would honour all these options of `Popen`, and all their variables."""
    if sys.platform != "linux" or not _STREAMS <= options.keys() <= _OPTIONS:
        return False
    read_at_start = {name: value for name, value in options["env"].items() if _READ_AT_START.match(name)}
    return read_at_start == _LOCALE


class _ForkedProcess(subprocess.Popen):
    """A `Popen` whose process is the server's child, so the server reports its id and its exit status."""

    def __init__(self, server, argv, *, cwd, env, **options):
        self._server = server
        self._request = [os.fsdecode(word) for word in argv], os.fspath(cwd), dict(env)
        super().__init__(argv, **options)

    def _execute_child(self, *arguments):
        ends = arguments[10:16]  # both ends of the three streams
        self._channel, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self._server, [b"."], [ends[0], ends[3], ends[5], theirs.fileno()])
        self._close_pipe_fds(*ends)
        self._channel.sendall(pickle.dumps(self._request))
        self.pid = self._receive_number()

    def poll(self):
        return self._status(0)

    def wait(self, timeout=None):
        if self._status(timeout) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def _status(self, timeout):
        if self.returncode is None and select.select([self._channel], [], [], timeout)[0]:
            with self._channel:
                self.returncode = self._receive_number()
        return self.returncode

    def _receive_number(self):
        number = self._channel.recv(4)
        assert number, "The fork server has ended."
        return int.from_bytes(number, signed=True)


def _preload():
    for name in _PRELOADED_LIBRARIES:
        import_module(name)
    for module in pkgutil.walk_packages(retinue.__path__, "retinue."):
        if not any(part in module.name for part in _NOT_PRELOADED):
            import_module(module.name)
    gc.freeze()


def _serve():
    """Fork for each request. It returns only in a fork, with the descriptors that came with the request."""
    requests, children = socket.socket(fileno=os.dup(0)), {}
    while True:
        for ready in select.select([requests, *children], [], [])[0]:
            if ready in children:
                pid, channel = children.pop(ready)
                _send_number(channel, os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
                os.close(channel)
                os.close(ready)
                continue
            if not (descriptors := socket.recv_fds(requests, 1, 4)[1]):
                sys.exit()
            *streams, channel = descriptors
            if not (pid := os.fork()):
                requests.close()
                return streams, channel
            children[os.pidfd_open(pid)] = pid, channel
            _send_number(channel, pid)
            for stream in streams:
                os.close(stream)


def _send_number(channel, number):
    with suppress(BrokenPipeError):
        os.write(channel, number.to_bytes(4, signed=True))


def _become_command(streams, channel):
    """Take on all that a new process would have been started with."""
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    with open(channel, "rb") as request:
        argv, folder, environ = pickle.load(request)
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environ)
    sys.argv, sys.orig_argv = argv, [sys.executable, *argv]
    _show_in_proc(sys.orig_argv, [f"{name}={value}" for name, value in environ.items()])
    sys.path[:0] = [os.path.dirname(argv[0]), *filter(None, environ.get("PYTHONPATH", "").split(os.pathsep))]
    if find_spec("sitecustomize"):
        import_module("sitecustomize")


def _show_in_proc(arguments, variables):
    """Overwrite what /proc gives as `cmdline` and `environ`, which Retinue and the tests both read."""
    with open("/proc/self/stat", "rb") as stat:
        bounds = [int(field) for field in stat.read().rpartition(b")")[2].split()[45:49]]
    with open("/proc/self/mem", "r+b", buffering=0) as memory:
        for words, (start, end) in ((arguments, bounds[:2]), (variables, bounds[2:])):
            memory.seek(start)
            memory.write(os.fsencode("\0".join(words))[: end - start - 1].ljust(end - start, b"\0"))


def _run_command():
    """Run the real launcher and end as Python does, but without freeing every module, which is slow."""
    code = 0
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as ending:
        code = ending.code or 0
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


if __name__ == "__main__":
    _preload()
    _become_command(*_serve())
    _run_command()
