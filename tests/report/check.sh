#!/bin/sh
# Usage: tests/report/check.sh HONE
# Lays out a report in Chromium, where check.html examines it.
set -eu

here=$(dirname "$0")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

markup='<img src=x onerror=alert(1)><script>alert(2)<\\/script>'
sed "s|layers.txt|$markup|g" "$here/../db/data/format1.jsonl" "$here/plans.jsonl" \
    >"$folder/records.jsonl"
"$1" import "$folder/records.jsonl" --db "$folder/hone.db"
"$1" report --db "$folder/hone.db" -o "$folder/report.html"
cp "$here/check.html" "$folder"

"$here/../../scripts/chromium.sh" "$folder/check.html" --allow-file-access-from-files --dump-dom \
    >"$folder/page"
grep -E '^(ok|FAILED): ' "$folder/page" || true
grep -q '^all passed' "$folder/page"
