"""Test hosts in network namespaces, on a bridge that has a namespace of its own and no way out.

Nothing is changed in the machine's own namespace, and all that is made here is removed at the end.
"""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from tests.needs import lacking, need
from tests.world import wait_for

SWITCH = "switch"
_TOOLS = ("ip", "nft", "unshare", "nsenter", "vde_switch", "wirefilter")
_FIREWALL = """
table ip faults {
    set cut { type ipv4_addr; }
    chain arriving { type filter hook input priority 0; ip saddr @cut drop; }
}
"""


class Network:
    """Hosts by name. A cut drops packets without a word, so connections hang as they do in a real one."""

    def __init__(self, *hosts):
        if os.geteuid() != 0:
            lacking("root, to make network namespaces")
        for tool in _TOOLS:
            need(tool)
        self.addresses = {host: f"10.77.0.{number}" for number, host in enumerate(hosts, 1)}
        self._prefix = f"cronbeat-{os.urandom(3).hex()}-"
        self._stack, self._machines = ExitStack(), {}

    def __enter__(self):
        with self._stack as stack:
            self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=self._prefix)))
            self._add_namespace(SWITCH)
            self._ip(SWITCH, "link add name lan up type bridge")
            for host in self.addresses:
                self._add_host(host)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def inside(self, host):
        """Return the start of a command that runs a program with a host's network."""
        return [shutil.which("ip"), "netns", "exec", self._prefix + host]

    def start(self, host, *command, env=None, output=subprocess.DEVNULL):
        """Run a program until the end. The VDE programs stop when their input does, so it stays open."""
        command = [*self.inside(host), *command]
        process = subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=output, stderr=output)
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process

    def start_machine(self, host, command, env, log):
        """Run a program with a host name and process IDs of its own, so it cannot see or kill the others."""
        unshare = ["unshare", "--uts", "--pid", "--fork", "--mount-proc", "--kill-child"]
        init = ["sh", "-c", 'hostname "$0"; "$@"; exit', host]  # it stays, to reap orphans
        with open(log, "ab") as output:
            self._machines[host] = self.start(host, *unshare, *init, *command, env=env, output=output)
        return self._machines[host]

    def on_machine(self, host):
        """Return the start of a command that runs a program beside the one of `start_machine`."""
        [init] = psutil.Process(self._machines[host].pid).children()
        return ["nsenter", f"--target={init.pid}", "--net", "--uts", "--pid", "--mount"]

    def cut(self, host, *others):
        """Drop all that passes between a host and these others, or all others."""
        for other in others or self.addresses.keys() - {host}:
            for here, there in ((host, other), (other, host)):
                self._run(here, "nft", f"add element ip faults cut {{ {self.addresses[there]} }}")

    def heal(self):
        for host in self.addresses:
            self._run(host, "nft", "flush set ip faults cut")

    def delay(self, host, milliseconds, jitter):
        """Send a host's packets through `wirefilter`, both ways, until `end_delay`. Once for each host."""
        near, far, socket = f"a-{host}", f"b-{host}", self._folder / host
        self._ip(
            SWITCH,
            f"link add name br-{host} up type bridge",
            f"tuntap add {near} mode tap",
            f"tuntap add {far} mode tap",
            f"link set {near} master br-{host} up",
            f"link set {far} master lan up",
        )
        self.start(SWITCH, "vde_switch", "--hub", "--tap", near, "--sock", socket)
        wait_for(lambda: (socket / "ctl").exists())
        self.start(SWITCH, "wirefilter", "-v", f"{socket}:tap://{far}", "-d", f"{milliseconds}+{jitter}")
        wait_for(lambda: "LOWER_UP" in self._run(SWITCH, "ip", "link", "show", far))
        self._ip(SWITCH, f"link set v-{host} master br-{host}")

    def end_delay(self, host):
        self._ip(SWITCH, f"link set b-{host} down", f"link set v-{host} master lan")

    def _add_namespace(self, name):
        subprocess.run(["ip", "netns", "add", self._prefix + name], check=True)
        self._stack.callback(self._remove_namespace, self._prefix + name)
        self._ip(name, "link set lo up")

    def _add_host(self, host):
        self._add_namespace(host)
        far_end = f"name eth0 address {self._mac(host)} netns {self._prefix}{host}"
        self._ip(
            SWITCH,
            f"link add v-{host} type veth peer {far_end}",
            f"link set v-{host} master lan up",
        )
        neighbours = [
            f"neighbour add {address} lladdr {self._mac(other)} dev eth0"
            for other, address in self.addresses.items()
            if other != host
        ]
        self._ip(host, f"address add {self.addresses[host]}/24 dev eth0", "link set eth0 up", *neighbours)
        self._run(host, "nft", "-f", "-", stdin=_FIREWALL)

    def _mac(self, host):
        return f"02:00:00:00:00:{list(self.addresses).index(host) + 1:02x}"

    @staticmethod
    def _remove_namespace(name):
        """Kill what still runs in one of our namespaces, which would keep it alive, and delete it."""
        for pid in subprocess.check_output(["ip", "netns", "pids", name]).split():
            with suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)
        subprocess.run(["ip", "netns", "delete", name], check=True)

    def _ip(self, host, *commands):
        self._run(host, "ip", "-batch", "-", stdin="\n".join(commands) + "\n")

    def _run(self, host, *command, stdin=""):
        return subprocess.check_output([*self.inside(host), *command], input=stdin, text=True, timeout=30)
