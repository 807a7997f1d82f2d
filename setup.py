"""Compile every kernel in treecore/ against the stable ABI of Python 3.11.

TREECORE_CHECKED=1 adds bounds checks and the address and undefined-behaviour sanitizers.
"""

import os
import shlex
import subprocess
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

CHECKED = os.environ.get("TREECORE_CHECKED") == "1"
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=undefined"] if CHECKED else []
# Fused multiply-adds would change results between processors. The two -fno flags change no result:
# they let the compiler vectorise loops that hold a comparison or a square root.
FLAGS = ["-ffp-contract=off", "-fno-trapping-math", "-fno-math-errno"]
FLAGS += ["-O1", "-g", *SANITIZERS] if CHECKED else ["-O3", "-g0"]
# GCC 12 can move a loop's zeroing of a struct ahead of the loop's read of it. Clang knows neither flag.
COMPILER = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC"))
if b"clang" not in subprocess.run([*COMPILER, "--version"], capture_output=True, check=True).stdout:
    FLAGS += ["-fno-tree-loop-distribution", "-fno-tree-loop-distribute-patterns"]
BUILD = Path("build", "checked" if CHECKED else "release")
SHARED = "treecore._cyutility"


def extension(name: str, source: Path) -> Extension:
    return Extension(
        name,
        [str(source)],
        include_dirs=["treecore"],
        depends=[str(header) for header in Path("treecore").glob("*.h")],
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        py_limited_api=True,
        extra_compile_args=FLAGS,
        extra_link_args=SANITIZERS,
    )


kernels = [extension(".".join(p.with_suffix("").parts), p) for p in sorted(Path("treecore").rglob("*.pyx"))]
BUILD.mkdir(parents=True, exist_ok=True)

setup(
    ext_modules=cythonize(
        [extension(SHARED, BUILD / "_cyutility.c"), *kernels],
        build_dir=str(BUILD),
        shared_utility_qualified_name=SHARED,
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    ),
    options={
        "bdist_wheel": {"py_limited_api": "cp311"},
        "build": {"build_base": str(BUILD)},  # or one kind of build would reuse the other's libraries
        "build_ext": {"parallel": os.cpu_count()},
    },
)
