import os
import shutil


def need(program):
    """The program's path. Without it a test skips, except in CI, which must install it."""
    if path := shutil.which(program):
        return path
    import pytest  # only here, since the benchmarks use this module without pytest

    if os.environ.get("CRONBEAT_TEST_ALL"):
        pytest.fail(f"{program} is not installed")
    return pytest.skip(f"needs {program}")
