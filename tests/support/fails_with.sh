#!/usr/bin/env bash
# fails_with.sh PATTERN COMMAND...: passes if the command fails, without a crash, and its output matches the pattern.
# CTest's PASS_REGULAR_EXPRESSION would ignore the exit status.
set -u

output=$("${@:2}" 2>&1)
status=$?
echo "$output"
if ((status == 0 || status > 128)); then
  echo "expected a refusal, and the exit status is $status"
  exit 1
fi
if [[ ! $output =~ $1 ]]; then
  echo "expected the output to match: $1"
  exit 1
fi
