#!/bin/sh
# The Rackwright agent @VERSION@ for @ARCHITECTURE@. Run it with --help. A tar file follows the last line.
set -eu
fail() { echo "Error: $*" >&2; exit 1; }
[ "$(uname -m)" = @ARCHITECTURE@ ] || fail "This bundle is for @ARCHITECTURE@, and this machine is $(uname -m)."
[ -f "$0" ] || fail "Save the bundle as a file, and run that."
[ "$(tail -n +@PAYLOAD_LINE@ "$0" | sha256sum)" = "@SHA256@  -" ] || fail "$0 is damaged or cut short. Download it again."
unpacked=$(mktemp -d)
trap 'rm -rf "$unpacked"' EXIT
# The line from 'rackwright host token' has downloaded these two.
[ "${1:-}" != --tidy ] || { shift; trap 'rm -rf "$unpacked"; rm -f "$0" rackwright-ca.pem' EXIT; }
tail -n +@PAYLOAD_LINE@ "$0" | tar -xzf - --no-same-owner -C "$unpacked"
for python in "$unpacked/python/bin/python3" ${PYTHON:-} python3 python3.14 python3.13 python3.12 python3.11; do
    if "$python" -I -c 'import sys, venv; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
        "$python" -I "$unpacked/installer.py" @SHA256@ "$@"
        exit
    fi
done
[ ! -e "$unpacked/python" ] || fail "The bundle's Python does not run here. If /tmp is mounted noexec, set TMPDIR."
fail "This host has no Python 3.11 or newer. Install one, or make the bundle with --python."
