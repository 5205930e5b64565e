"""Runs clang-tidy on many files at once, CUDA sources included, with the flags that a build gives them.

Most of the time goes into headers, so the sources of a target are checked as one file. If that fails, which a clash of
file-local names can cause too, they are checked by folder and then alone. That decides.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

CUDA_SUFFIXES = (".cu", ".cuh")
CONFIGURATION = Path(__file__).resolve().parents[2] / ".clang-tidy"


def read_commands(build: Path) -> dict[Path, list[str]]:
    """The compiler's command for each source of the build, with response files and unity batches expanded."""
    commands = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        if "--options-file" in words:
            words += shlex.split(Path(entry["directory"], words[words.index("--options-file") + 1]).read_text())
        file = Path(entry["file"])
        sources = (
            re.findall(r'^#include "(.+)"', file.read_text(), re.MULTILINE) if file.parent.name == "Unity" else [file]
        )
        commands.update({Path(source).resolve(): words for source in sources})
    return commands


def nearest_command(file: Path, commands: dict[Path, list[str]]) -> list[str]:
    """The file's own command, or for a header that of a source in its language that includes it or is nearest."""
    if file in commands:
        return commands[file]
    include = f"/{file.parent.name}/{file.name}>"

    def likeness(source: Path) -> tuple[bool, bool, int]:
        same_language = (source.suffix in CUDA_SUFFIXES) == (file.suffix in CUDA_SUFFIXES)
        includes_it = source.exists() and include in source.read_text()
        return same_language, includes_it, len(os.path.commonpath([file, source]))

    return commands[max(commands, key=likeness)]


@cache
def compiler_headers(compiler: str) -> str:
    return subprocess.check_output([compiler, "-print-file-name=include"], text=True).strip()


def clang_flags(file: Path, command: list[str]) -> list[str]:
    """The part of a g++ or nvcc command that decides what the source means. Warnings are left to those compilers."""
    flags = ["-std=c++20", "-w"]
    for word, following in zip(command, [*command[1:], ""], strict=True):
        if word == "-isystem" or (word == "-include" and not following.endswith("cmake_pch.hxx")):
            flags += [word, following]
        elif word.startswith("-isystem="):
            flags += word.split("=", 1)
        elif word.startswith(("-D", "-I", "-fopenmp", "-march", "-mavx", "-mfma")):
            flags.append(word)
    if "-fopenmp" in flags:
        flags += ["-idirafter", compiler_headers(command[0])]  # For omp.h, which clang does not bring.
    if file.suffix not in CUDA_SUFFIXES:
        return [*flags, "-xc++"]
    toolkit = Path(command[0]).resolve().parent.parent
    cuda = ["-xcuda", "--cuda-host-only", "-nocudalib", f"--cuda-path={toolkit}", "--cuda-gpu-arch=sm_90"]
    return [*flags, *cuda, "-DSMLEASE_GUARDED", "-isystem", str(toolkit / "include" / "cccl")]


def tidy(file: Path, flags: list[str]) -> subprocess.CompletedProcess[str]:
    command = ["clang-tidy-22", "--quiet", f"--config-file={CONFIGURATION}", str(file), "--", *flags]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)


def passes_alone(file: Path, commands: dict[Path, list[str]]) -> bool:
    result = tidy(file, clang_flags(file, nearest_command(file, commands)))
    if file not in commands and "file not found" in result.stdout:
        print(f"clang-tidy: {file.name} needs a library that this build lacks", flush=True)
        return True
    if result.returncode != 0:
        print(result.stdout, end="", flush=True)
    return result.returncode == 0


def passes_together(batch: list[Path], commands: dict[Path, list[str]]) -> bool:
    """Joins the texts, because some checks look only at the main file."""
    flags = clang_flags(batch[0], commands[batch[0]]) + [f"-iquote{folder}" for folder in {f.parent for f in batch}]
    with tempfile.TemporaryDirectory() as folder:
        joined = Path(folder, "batch" + batch[0].suffix)
        # After a macro's definition, including a header again does not count as a duplicate.
        joined.write_text("#define SMLEASE_NEXT_SOURCE\n".join(file.read_text() for file in batch))
        result = tidy(joined, flags)
    if result.returncode != 0:
        finding = next((line for line in result.stdout.splitlines() if "error: " in line), "").partition("error: ")[2]
        print(f"clang-tidy: splitting the batch of {batch[0]}, after: {finding}", flush=True)
    return result.returncode == 0


def passes(batch: list[Path], commands: dict[Path, list[str]]) -> bool:
    if len(batch) == 1:
        return passes_alone(batch[0], commands)
    if passes_together(batch, commands):
        return True
    folders = [[file for file in batch if file.parent == folder] for folder in {file.parent for file in batch}]
    parts = folders if len(folders) > 1 else [[file] for file in batch]
    results = [passes(part, commands) for part in parts]
    return all(results)


def batches(files: list[Path], commands: dict[Path, list[str]]) -> list[list[Path]]:
    """The files by target, language and flags, the largest batch first. A file that is not built is alone."""
    grouped = defaultdict(list)
    for file in files:
        if command := commands.get(file):
            target, _, output = command[command.index("-o") + 1].partition(".dir/")
            # The sanitized builds keep the names within a target apart, but they lack the CUDA folders.
            kind = f"{file.parent.name == 'cuda'} {output.startswith('Unity/')}"
            grouped[(target, kind, *clang_flags(file, command))].append(file)
        else:
            grouped[(str(file),)].append(file)
    return sorted(grouped.values(), key=len, reverse=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sources", action="store_true", help="check headers only where the sources include them")
    parser.add_argument("build", type=Path)
    parser.add_argument("files", type=Path, nargs="+")
    arguments = parser.parse_args()

    commands = read_commands(arguments.build)
    files = [file.resolve() for file in arguments.files]
    if arguments.sources:
        files = [file for file in files if file.suffix in (".cpp", ".cu")]
    if not any(source.suffix in CUDA_SUFFIXES for source in commands):
        files = [file for file in files if file.suffix not in CUDA_SUFFIXES]

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda batch: passes(batch, commands), batches(files, commands)))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
