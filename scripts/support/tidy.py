"""Runs clang-tidy on many files at once, CUDA sources included, with the flags that a build gives them."""

import argparse
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CUDA_SUFFIXES = (".cu", ".cuh")


def read_commands(build: Path) -> dict[Path, list[str]]:
    """The compiler's command for each source of the build, with response files expanded."""
    commands = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        if "--options-file" in words:
            words += shlex.split(Path(entry["directory"], words[words.index("--options-file") + 1]).read_text())
        commands[Path(entry["file"]).resolve()] = words
    return commands


def nearest_command(file: Path, commands: dict[Path, list[str]]) -> list[str]:
    """The file's own command, or for a header that of a source in its language that includes it or is nearest."""
    include = f"/{file.parent.name}/{file.name}>"

    def likeness(source: Path) -> tuple[bool, bool, bool, int]:
        same_language = (source.suffix in CUDA_SUFFIXES) == (file.suffix in CUDA_SUFFIXES)
        includes_it = source.exists() and include in source.read_text()
        return source == file, same_language, includes_it, len(os.path.commonpath([file, source]))

    return commands[max(commands, key=likeness)]


def compiler_headers(compiler: str) -> str:
    return subprocess.check_output([compiler, "-print-file-name=include"], text=True).strip()


def clang_flags(file: Path, command: list[str]) -> list[str]:
    """The part of a g++ or nvcc command that decides what the source means. Warnings are left to those compilers."""
    flags = ["-std=c++20", "-w"]
    for word, following in zip(command, [*command[1:], ""], strict=True):
        if word in ("-isystem", "-include"):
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

    def passes(file: Path) -> bool:
        command = ["clang-tidy-22", "--quiet", str(file), "--", *clang_flags(file, nearest_command(file, commands))]
        result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
        if file not in commands and "file not found" in result.stdout:
            print(f"clang-tidy: {file.name} needs a library that this build lacks", flush=True)
            return True
        if result.returncode != 0:
            print(result.stdout, end="", flush=True)
        return result.returncode == 0

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(passes, files))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
