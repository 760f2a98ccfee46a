"""A real PostgreSQL server, with its own data folder and a loopback port."""

import glob
import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from tests.needs import need


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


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
        import psycopg

        name, server = f"test{next(self._numbers)}", f"postgresql://cronbeat@127.0.0.1:{self.port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def _run(self, program, *arguments):
        command = [self._bin / program, "-D", f"{self._folder}/data", *arguments]
        subprocess.run(command, user=self._user, cwd="/", check=True, stdout=subprocess.DEVNULL)
