"""A user's machine and workers' hosts, each with its own HOME. They share a ledger and a git remote."""

import signal
import subprocess
import sys

from tests.support.project import Project
from tests.support.waiting import wait_until

ALLOW_ALL = '[policy]\nwrite = "allow"\nexec = "allow"\nnetwork = "allow"\nexternal = "allow"\n'
_ENQUEUE = """
import sys, retinue
agent, start, stop, *allowed = sys.argv[1:]
client = retinue.Retinue()
for number in range(int(start), int(stop)):
    client.enqueue(agent, str(number), allow=allowed)
"""


class Host(Project):
    process = None

    @property
    def name(self):
        with self.reader() as ledger:
            return ledger.host

    @property
    def said(self):
        return (self.home / "worker.log").read_text()

    def work(self, *flags):
        with (self.home / "worker.log").open("a") as log:
            self.process = self.popen("worker", *flags, fresh=True, stdout=log, stderr=log)
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)


class Cluster:
    def __init__(self, user, postgresql, temporal, heartbeat_seconds=3):
        self.user, self.hosts, self.namespace = user, [], temporal.new_namespace()
        self.address = postgresql.new_database()
        self.settings = {"temporal": temporal.address, "namespace": self.namespace}
        self.settings["heartbeat_seconds"] = heartbeat_seconds
        self._join(user)
        self.url = f"file://{user.root.parent}/remote.git"
        user.git("init", "--quiet", "--bare", "--initial-branch=main", "../remote.git")
        user.git("checkout", "--quiet", "-b", "main")
        user.git("remote", "add", "origin", "../remote.git")
        user.write("README.md", "A shop.\n")
        self.push()

    def push(self):
        self.user.commit()
        self.user.git("push", "--quiet", "--set-upstream", "origin", "main")

    def host(self, policy=ALLOW_ALL, grants="", **settings):
        (folder := self.user.root.parent / f"host{len(self.hosts)}").mkdir()
        host = Host(folder, self.user.server, forks=self.user.forks, prices=self.user.prices)
        self.hosts.append(host)
        self._join(host, **{"providers": ["native"], **settings})
        host.configure(f'{policy}\n[workspaces."{self.url}"]\n{grants}')
        return host

    def queue(self, *arguments):
        return self.user.json("ask", *arguments, "--queue")["id"]

    def queue_many(self, agent, numbers, *allowed):
        """Queue a run for each number in the range, with that number as its prompt."""
        command = [sys.executable, "-c", _ENQUEUE, agent, str(numbers.start), str(numbers.stop), *allowed]
        subprocess.run(command, cwd=self.user.root, env=self.user.environ, check=True)

    def settled(self, run):
        """Return the run once it has ended or parked, and its worker has let go."""
        with self.user.reader() as ledger:
            wait_until(lambda: not ledger.stored_run(run).state.active and not ledger.is_owned(run))
            return ledger.run(run)

    def close(self):
        for host in self.hosts:
            host.kill()
        assert not [host.said for host in self.hosts if host.process and "Traceback" in host.said]

    def _join(self, project, **settings):
        given = (f"{name} = {value!r}" for name, value in (self.settings | settings).items() if value)
        project.share_ledger(self.address, f"cluster = {{{', '.join(given)}}}")
