import os
import shutil


def need(program):
    """The program's path. Without it a test skips, except in CI, which must install it."""
    return shutil.which(program) or lacking(program)


def lacking(what):
    """Skip the test for lack of something, or fail it in CI."""
    import pytest  # only here, since the benchmarks use this module without pytest

    if os.environ.get("CRONBEAT_TEST_ALL"):
        pytest.fail(f"needs {what}")
    pytest.skip(f"needs {what}")
