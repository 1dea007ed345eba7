#!/usr/bin/env bash
# Succeeds if every model that start.sh has configured has a version that answers. The argument is the REST port.
# The official image has no curl, so bash makes the requests.
set -euo pipefail

names=$(grep -oE "\bname *: *(\"[^\"]*|'[^']*)" "${TMPDIR:-/tmp}/served.config" | sed -E "s/^[^\"']*.//")
while read -r name; do
    exec 3<>"/dev/tcp/127.0.0.1/${1:-8501}"
    printf 'GET /v1/models/%s HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n' "$name" >&3
    if [[ $(cat <&3) != *'"AVAILABLE"'* ]]; then
        echo "$name has no version that answers."
        exit 1
    fi
done <<<"$names"
