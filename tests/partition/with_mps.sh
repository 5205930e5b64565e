#!/usr/bin/env bash
# with_mps.sh COMMAND...: runs the command under an MPS daemon of its own. Status 77 means that there can be none.
command -v nvidia-cuda-mps-control >/dev/null && nvidia-smi -L >/dev/null 2>&1 || exit 77
folder=$(mktemp -d)
export CUDA_MPS_PIPE_DIRECTORY=$folder CUDA_MPS_LOG_DIRECTORY=$folder SMLEASE_TEST_EXPECTS_MPS=1
trap 'echo quit | nvidia-cuda-mps-control; rm -rf "$folder"' EXIT
nvidia-cuda-mps-control -d || exit
"$@"
