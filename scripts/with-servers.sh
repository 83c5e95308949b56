#!/usr/bin/env bash
# Runs a command while a real PostgreSQL and a real S3 server (SeaweedFS) listen on loopback.
# The command finds them in MALKIN_TEST_POSTGRES and MALKIN_TEST_S3. It needs micromamba and curl.
set -euo pipefail
. "$(dirname "$0")/lib.sh"

conda_install servers postgresql seaweedfs
bin=$tools/servers/bin

# PostgreSQL refuses to run as root. A user namespace makes root look like someone else, with the same files.
as=""
[ "$(id -u)" -ne 0 ] || as="unshare --user --map-user=1000 --map-group=1000"
port=$(free_port)
$as "$bin/initdb" -D "$work/pg" -U malkin -A trust -E UTF8 --no-sync >"$work/initdb.log" 2>&1 || fail "initdb failed"
pg_ctl="$as $bin/pg_ctl -s -w -D $work/pg -l $work/postgres.log"
trap '$pg_ctl -m immediate stop; cleanup' EXIT
$pg_ctl -o "-p $port -h 127.0.0.1 -k $work" start || fail "PostgreSQL did not start"
export MALKIN_TEST_POSTGRES="postgres://malkin@127.0.0.1:$port/postgres?sslmode=disable"
export MALKIN_TEST_POSTGRES_RESTART="$pg_ctl -m immediate restart"

export AWS_ACCESS_KEY_ID=malkin AWS_SECRET_ACCESS_KEY=only-for-tests
port=$(free_port)
mkdir "$work/s3"
start s3 "$bin/weed" server -dir "$work/s3" -ip 127.0.0.1 -ip.bind 127.0.0.1 -master.telemetry=false -master.volumeSizeLimitMB 512 -volume.max 50 \
	-master.port "$((port + 1))" -volume.port "$((port + 2))" -volume.preStopSeconds 0 -filer.port "$((port + 3))" -s3 -s3.port "$port" -s3.port.iceberg 0
await "http://127.0.0.1:$port/healthz"
export MALKIN_TEST_S3=http://127.0.0.1:$port

"$@"
