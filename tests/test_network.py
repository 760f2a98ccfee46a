"""Several machines, each in a network namespace, whose links are cut, delayed and healed."""

import os
import subprocess
import sys

import pytest

from tests.chaos_network import MACHINES, NetworkChaos, RemoteCluster
from tests.network import Network
from tests.world import ROOT

pytestmark = pytest.mark.slow

WRITES_ROWS_SLOWLY = """
import sys, time
from storage.db import database

def rows():
    print("copying", flush=True)
    time.sleep(60)
    yield [1]

database.connect(sys.argv[1], lease=6)
database.execute("CREATE TABLE numbers (n int)")
with database.transaction():
    database.dialect().insert("numbers", "n", rows())
"""


@pytest.mark.timeout(900)
def test_a_batch_outlasts_cut_and_delayed_links(tmp_path):
    with Network("db", "phone", *MACHINES) as network, RemoteCluster(network) as cluster:
        result = NetworkChaos(tmp_path / "home", network, cluster).run(items=200, disruptions=4, pause=6)
    print(result)
    assert result["faults"] == []
    assert sum(result["disruptions"].values()) == 4


@pytest.mark.timeout(120)
def test_a_machine_that_is_cut_off_while_it_sends_rows_loses_the_write_lock():
    import psycopg

    with Network("db", "worker") as network, RemoteCluster(network) as cluster:
        command = [*network.inside("worker"), sys.executable, "-c", WRITES_ROWS_SLOWLY, cluster.remote_url]
        with (
            subprocess.Popen(
                command, env={**os.environ, "PYTHONPATH": ROOT}, stdout=subprocess.PIPE
            ) as writer,
            psycopg.connect(cluster.new_database(), autocommit=True) as other,
        ):
            try:
                assert writer.stdout.readline() == b"copying\n"
                assert other.execute("SELECT pg_try_advisory_lock(hashtext('cronbeat'))").fetchone() == (
                    False,
                )
                network.cut("worker")
                other.execute("SET lock_timeout = '6s'")  # the lease
                other.execute("SELECT pg_advisory_lock(hashtext('cronbeat'))")
            finally:
                writer.kill()
