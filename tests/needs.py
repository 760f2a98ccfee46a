import os
import shutil

import pytest


def need(program):
    """The program's path. Without it a test skips, except in CI, which must install it."""
    if path := shutil.which(program):
        return path
    if os.environ.get("CRONBEAT_TEST_ALL"):
        pytest.fail(f"{program} is not installed")
    pytest.skip(f"needs {program}")
