"""`cronbeat init` and `cronbeat service install`: from a fresh install to a service that outlives reboots."""

from bot.cli.setup.service import install
from bot.cli.setup.starter import init, write_starter

__all__ = ["init", "install", "write_starter"]
