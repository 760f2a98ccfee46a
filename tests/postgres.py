"""A real PostgreSQL server, with its own data folder and a loopback port."""

import glob
import itertools
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from tests.needs import need


def free_port():
    """A port below those that the system hands out, so that no connection takes it before it is used."""
    while True:
        port = 20_000 + secrets.randbelow(12_000)  # not `random`, which tests seed
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


class Cluster:
    def __init__(self, durable=False):
        debian = sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"))
        self._bin = Path(need(debian[-1] if debian else "initdb")).parent
        self._options = (
            "" if durable else "-c fsync=off -c full_page_writes=off -c autovacuum=off -c shared_buffers=16MB"
        )
        self._numbers = itertools.count(1)
        self.port = free_port()

    def __enter__(self):
        self._folder = tempfile.mkdtemp(prefix="cronbeat-pg-")
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "-U", "cronbeat", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self._folder} -c max_connections=300 {self._options}"
        self._run("pg_ctl", "start", "-w", "-l", f"{self._folder}/log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "-w", "-m", "immediate")

    def new_database(self):
        """Create an empty database, and return its URL."""
        name = f"test{next(self._numbers)}"
        self.execute(f"CREATE DATABASE {name}")
        return f"postgresql://cronbeat@127.0.0.1:{self.port}/{name}"

    def execute(self, *statements):
        import psycopg

        url = f"postgresql://cronbeat@127.0.0.1:{self.port}/postgres"
        with psycopg.connect(url, autocommit=True) as connection:
            for statement in statements:
                connection.execute(statement)

    def _run(self, program, *arguments):
        command = [self._bin / program, "-D", f"{self._folder}/data", *arguments]
        subprocess.run(command, user=self._user, cwd="/", check=True, stdout=subprocess.DEVNULL)


class Pooler:
    """A real PgBouncer in front of a cluster, on a loopback port."""

    def __init__(self, cluster, mode):
        self._program = need(shutil.which("pgbouncer") or "/usr/sbin/pgbouncer")
        self._cluster, self._mode, self.port = cluster, mode, free_port()

    def __enter__(self):
        self._folder = folder = Path(tempfile.mkdtemp(prefix="cronbeat-pgbouncer-"))
        user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if user:
            shutil.chown(folder, user)
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self._cluster.port} user=cronbeat\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            f"auth_type = any\npool_mode = {self._mode}\n"
        )
        self._process = subprocess.Popen([self._program, "-q", folder / "pgbouncer.ini"], user=user, cwd="/")
        while True:
            assert self._process.poll() is None, "pgbouncer did not start"
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return self
            time.sleep(0.02)

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder)

    def url_of(self, direct_url):
        return direct_url.replace(f":{self._cluster.port}/", f":{self.port}/")
