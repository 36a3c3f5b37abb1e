#!/bin/sh
# Runs three jobs on copies of the examples, in .demo/, with no server and no key.
set -eu
examples=$(cd "$(dirname "$0")" && pwd)
rm -rf .demo && mkdir .demo && cd .demo
cp -R "$examples/orders" "$examples/rates" .
export MENDLOOP_HOME="$PWD/home"
unset MENDLOOP_REDIS_URL MENDLOOP_NOTIFY_URL MENDLOOP_CONFIG
# With an agent named, no job can reach for a model.
export MENDLOOP_AGENT="python '$examples/scripted_agent.py'"

step() {
    expected=$1
    printf '\n== %s\n\n' "$2"
    shift 2
    status=0
    mendloop "$@" 2>progress.log || status=$?
    [ "$status" = "$expected" ] || { cat progress.log; exit 1; }
}

cd orders
step 0 "A template that breaks its schema is repaired by rules" \
    template ship_to.j2 --schema ship_to.schema.yaml --rows orders.csv --out payloads.jsonl
step 1 "A blank postcode cannot be repaired without inventing, so it escalates" \
    template ship_to.j2 --schema ship_to.schema.yaml --rows orders_with_a_gap.csv --fresh

cd ../rates
echo progress.log >.gitignore
git init --quiet && git add .
git -c user.name=demo -c user.email=demo@example.com -c commit.gpgsign=false \
    commit --quiet --no-verify --message "Add rates"
step 4 "A failing build: an agent's edit to the test is held, and its next fix is proved" \
    build -- python -m unittest

printf '\nTo look around: export MENDLOOP_HOME=%s; .venv/bin/mendloop list\n' "$MENDLOOP_HOME"
