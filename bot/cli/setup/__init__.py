"""`init`, `connect` and `service install`: from a fresh install to a service that outlives reboots."""

from bot.cli.setup.connecting import connect
from bot.cli.setup.service import install
from bot.cli.setup.starter import init, write_starter

__all__ = ["connect", "init", "install", "write_starter"]
