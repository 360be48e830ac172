#!/bin/sh
# Have a service compare two commits, print its report and exit with the gate's code.
# It needs only curl and sed, and sends the policy that it finds in the current folder.
#
#   SPEEDGATE_SERVER=URL [SPEEDGATE_TOKEN=SECRET] sh gate-with-curl.sh REPOSITORY HEAD BASE
set -eu

api() {
  route=$1
  shift
  curl -sS --fail-with-body -H "Authorization: Bearer ${SPEEDGATE_TOKEN:-none}" \
    "$@" "$SPEEDGATE_SERVER/api/v1/$route"
}
quoted() { printf '%s' "$1" | sed 's/["\\]/\\&/g'; }
fail() { echo "error: $1" >&2 && exit 2; }

[ $# -eq 3 ] || fail "give REPOSITORY HEAD BASE"
body="{\"repository\":\"$(quoted "$1")\",\"head\":\"$(quoted "$2")\",\"base\":\"$(quoted "$3")\"}"
answer=$(api runs -i -H 'Content-Type: application/json' -d "$body") || fail "$answer"
run=$(printf '%s\n' "$answer" | sed -n 's|^[Ll]ocation: /api/v1/\(runs/[0-9]*\).*|\1|p')

waited=0
while answer=$(api "$run") || fail "$answer"; do
  case $answer in
    *'"status":"queued"'* | *'"status":"running"'*) ;;
    *'"status":"failed","message":"'*'"done":0,'*) fail "$answer" ;;
    *) break ;;
  esac
  [ $((waited += 2)) -le 3600 ] || fail "$run has not ended in an hour"
  sleep 2
done

policy=/dev/null
[ -z "$(sed -n '/^\[*tool\.speedgate/p' pyproject.toml 2>/dev/null)" ] || policy=pyproject.toml
[ ! -f speedgate.toml ] || policy=speedgate.toml
answer=$(api "$run/gate?format=markdown" -i -H 'Content-Type: application/toml' \
  --data-binary "@$policy") || fail "$answer"
printf '%s\n' "$answer" | sed -n '/^## /,$p'
exit "$(printf '%s\n' "$answer" | sed -n 's/^[Ss]peedgate-[Ee]xit-[Cc]ode: \([0-9]\).*/\1/p' | sed 1q)"
