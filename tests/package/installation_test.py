"""What an installed smlease offers: headers that compile alone, libraries without their internals, and one ABI."""

import os
import re
import subprocess
from pathlib import Path

import pytest

# The examples and the tests of the views compile these first, with the flags that Eigen and Kokkos need.
NEEDS_ANOTHER_LIBRARY = re.compile("eigen|kokkos")


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    output_of(os.environ["CMAKE"], "--install", os.environ["SMLEASE_BUILD_DIR"], "--prefix", folder)
    return folder


@pytest.fixture(scope="module")
def headers(prefix):
    folder = prefix / "include"
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*.hpp")}


@pytest.fixture(scope="module")
def libraries(prefix):
    found = [path for path in prefix.glob("lib*/libsmlease*.so") if path.is_symlink()]
    assert {"libsmlease.so", "libsmlease_partition.so"} <= {path.name for path in found}
    return found


def standard_of(header):
    return "-std=c++17" if header.startswith(("smlease/partition/", "smlease/common/error")) else "-std=c++20"


def test_each_header_compiles_alone(prefix, headers):
    # Compiling a header also shows that the first one which it includes compiles alone.
    first = {name: re.search("^#include <(.+)>|\\Z", text, re.MULTILINE)[1] for name, text in headers.items()}
    compiled = [name for name in headers if not NEEDS_ANOTHER_LIBRARY.search(name)]
    covered = {first[name] for name in compiled if first[name] and standard_of(first[name]) == standard_of(name)}
    for name in sorted(set(compiled) - covered):
        command = [os.environ["CXX"], standard_of(name), "-fsyntax-only", f"-I{prefix}/include", "-xc++", "-"]
        output_of(*command, input=f"#include <{name}>\n")


def test_each_library_is_named_for_its_abi(libraries):
    for library in libraries:
        assert re.search(rf"SONAME +{library.name}\.\d+$", output_of("objdump", "-p", library), re.MULTILINE)


def test_no_library_exports_what_only_its_own_files_declare(libraries):
    root = Path(__file__).parents[2]
    folders = [folder for folder in root.iterdir() if (folder / "CMakeLists.txt").exists()]
    texts = (path.read_text() for folder in folders for path in folder.rglob("*.hpp"))
    declared = {word for text in texts if "visibility push" in text for word in re.findall(r"\w+", text)}
    for library in libraries:
        symbols = output_of("nm", "--dynamic", "--defined-only", "--demangle", library)
        assert set(re.findall(r" T smlease::(?:[a-z]+::)*(\w+)", symbols)) <= declared, library.name


def test_a_plugin_for_another_abi_is_refused_by_name_before_it_runs(prefix, tmp_path):
    source = """
        #include <smlease/experiments/catalog.hpp>
        [[gnu::constructor]] static void start() { __builtin_trap(); }
        void smlease_plugin(smlease::experiments::Catalog&) {}
    """
    flags = ["-std=c++20", "-shared", "-fPIC", f"-I{prefix}/include", "-D_GLIBCXX_USE_CXX11_ABI=0"]
    output_of(os.environ["CXX"], *flags, "-xc++", "-", "-o", tmp_path / "other.so", input=source)
    command = [prefix / "bin/smlease", "list", "--plugin", tmp_path / "other.so"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert re.search("other.so: was built against smlease '.*_GLIBCXX_USE_CXX11_ABI_0', and this is", done.stderr)
