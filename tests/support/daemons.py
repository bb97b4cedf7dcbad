"""A real PostgreSQL and a real Temporal, each on a free port of loopback."""

import atexit
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from itertools import count
from pathlib import Path

import psycopg
import pytest

from tests.support.tiers import slow_step
from tests.support.waiting import wait_until

PROGRAMS = Path(__file__).parents[2] / ".programs/bin"
PASSWORD = "ledger-pass-word"


def free_port():
    """Reserve a port. It refuses connections until a server binds it, and no other test is given it."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    port = holder.getsockname()[1]
    if sys.platform == "linux":  # Elsewhere, holding it would keep the server out too.
        atexit.register(holder.close)
    else:
        holder.close()
    return port


class _Daemon:
    program: str
    path = PROGRAMS

    def __init__(self, folder):
        slow_step(self.program)
        if not shutil.which(self.program, path=self.path):
            pytest.skip(f"{self.program} is not installed: `.ci/run` does that")
        self.folder, self.port, self.process = folder, free_port(), None
        self._numbers = count()
        self._options = {"env": {"HOME": str(folder), "PATH": os.defpath}, "stdin": subprocess.DEVNULL}

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()

    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(self._command(), stdout=log, stderr=log, **self._options)
        wait_until(lambda: self.process.poll() is not None or self._answers())
        assert self.process.poll() is None, (self.folder / "log").read_text()[-3000:]


class PostgreSQL(_Daemon):
    program = "postgres"

    def __init__(self, folder):
        super().__init__(folder)
        # It refuses to run as root.
        self._as_user = ["unshare", "--map-user=1000", "--map-group=1000"] if os.getuid() == 0 else []
        (folder / "password").write_text(PASSWORD)
        flags = ["--username=retinue", f"--pwfile={folder}/password", "--auth=scram-sha-256", "--no-sync"]
        command = [
            *self._as_user,
            PROGRAMS / "initdb",
            *flags,
            "--encoding=UTF8",
            "--no-locale",
            folder / "data",
        ]
        subprocess.run(command, check=True, capture_output=True, **self._options)

    def address(self, database):
        return f"postgresql://retinue:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self, options=""):
        name = f"ledger{next(self._numbers)}"
        with psycopg.connect(self.address("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return self.address(name)

    def crash(self):
        """Stop the server with no checkpoint, so that it must recover."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def _command(self):
        place = ["-D", self.folder / "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        return [*self._as_user, PROGRAMS / "postgres", *place]

    def _answers(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.address("postgres")):
            return True


class Standby(PostgreSQL):
    """A read-only replica of a server."""

    def __init__(self, folder, primary):
        _Daemon.__init__(self, folder)
        self._as_user = primary._as_user
        copy = [PROGRAMS / "pg_basebackup", "--write-recovery-conf", "--checkpoint=fast", "--no-sync"]
        places = ["--dbname", primary.address("postgres"), "--pgdata", folder / "data"]
        subprocess.run([*copy, *places], check=True, capture_output=True, **self._options)


class PgBouncer(_Daemon):
    """A pooler in front of a server, with these settings."""

    program = "pgbouncer"
    path = f"{os.environ.get('PATH', '')}:/usr/sbin"

    def __init__(self, folder, server, **settings):
        super().__init__(folder)
        self._as_user = server._as_user
        settings |= {"listen_addr": "127.0.0.1", "listen_port": self.port, "unix_socket_dir": ""}
        lines = ["[databases]", f"* = host=127.0.0.1 port={server.port} user=retinue password={PASSWORD}"]
        lines += ["[pgbouncer]", "auth_type = any", *(f"{name} = {each}" for name, each in settings.items())]
        (folder / "pgbouncer.ini").write_text("\n".join(lines))

    def crash(self):
        self.process.kill()
        self.process.wait()

    def _command(self):
        return [*self._as_user, shutil.which(self.program, path=self.path), self.folder / "pgbouncer.ini"]

    def _answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True


class Temporal(_Daemon):
    """It hands out a task again after `workflow_task_seconds`, if its worker was killed or frozen."""

    program = "temporal"

    def __init__(self, folder, workflow_task_seconds=10):
        super().__init__(folder)
        self._setting = f'history.defaultWorkflowTaskTimeout="{workflow_task_seconds}s"'

    @property
    def address(self):
        return f"127.0.0.1:{self.port}"

    def run(self, *arguments):
        command = [PROGRAMS / "temporal", *arguments, "--address", self.address]
        return subprocess.run(command, capture_output=True, text=True, **self._options)

    def new_namespace(self):
        name = f"space{next(self._numbers)}"
        assert self.run("operator", "namespace", "create", "--namespace", name).returncode == 0
        return name

    def crash(self):
        self.process.kill()
        self.process.wait()

    def _command(self):
        place = ["--ip", "127.0.0.1", "--port", str(self.port), "--db-filename", self.folder / "temporal.db"]
        journal = ["--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=NORMAL"]
        setting = ["--dynamic-config-value", self._setting]
        return [PROGRAMS / "temporal", "server", "start-dev", "--headless", *place, *journal, *setting]

    def _answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return self.run("operator", "namespace", "describe", "--namespace", "default").returncode == 0
