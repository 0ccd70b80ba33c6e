#!/usr/bin/env bash
# Runs the unit tests and the command's tests on the build in $1, side by side. Further arguments
# go to pytest. Ends with one line of totals.
set -uo pipefail
build=$(readlink -f "$1")
shift
cd "$(dirname "$0")/.." || exit 1
logs=$build/test-logs
rm -rf "$logs" && mkdir "$logs"

python=python3
"$python" -c 'import pytest, xdist, numpy' 2>/dev/null || python=/usr/bin/python3 # Debian's packages

"$build/tests/unit_tests" >"$logs/unit" 2>&1 &
unit=$!
APPROXNN=$build/approxnn "$python" -m pytest -q -rfEs -p no:cacheprovider tests/cli \
  -n auto --maxprocesses 4 --dist loadfile "$@" | tee "$logs/command"
command_status=$?
wait "$unit"
unit_status=$?
cat "$logs/unit"

count() { sed -nE "s/.*\b([0-9]+) $2.*/\1/p" <<<"$1" | grep . || echo 0; }
passed=0 failed=0 skipped=0
# A suite that crashes or ends badly counts as a failure, whatever it printed.
add() {
  local failures=$(($(count "$1" failed) + $(count "$1" error)))
  ((failures > 0 || $2 == 0)) || failures=1
  passed=$((passed + $(count "$1" passed)))
  failed=$((failed + failures))
  skipped=$((skipped + $(count "$1" skipped)))
}
add "$(grep 'test cases:' "$logs/unit")" "$unit_status"
add "$(tail -n 1 "$logs/command")" "$command_status"
((skipped == 0)) || echo "$skipped skipped"
echo "$passed passed, $failed failed" | tee "$logs/totals"
((failed == 0))
