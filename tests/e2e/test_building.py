import shutil

import pytest
from harness import ROOT, execute


@pytest.mark.skipif(not shutil.which("g++"), reason="it needs g++")
@pytest.mark.parametrize(("major", "is_refused"), [(10, True), (11, False)])
def test_cmake_refuses_a_gcc_older_than_11_and_says_what_to_do(tmp_path, major, is_refused):
    # CMake reads the version from this macro.
    compiler = tmp_path / "old-g++"
    compiler.write_text(f'#!/bin/sh\nexec g++ -U__GNUC__ -D__GNUC__={major} "$@"\n')
    compiler.chmod(0o755)
    # Without Threads, a compiler that is accepted stops at the first dependency, which saves time.
    options = (f"-DCMAKE_CXX_COMPILER={compiler}", "-DCMAKE_DISABLE_FIND_PACKAGE_Threads=ON")
    done = execute("cmake", "-S", ROOT, "-B", tmp_path / "build", *options)
    message = " ".join(done.stderr.split())
    assert done.returncode == 1
    assert (f"needs g++ 11 or newer, and {compiler} is {major}." in message and "Fix:" in message) == is_refused
    assert ("Threads" in message) != is_refused
