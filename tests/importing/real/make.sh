#!/bin/bash
# Writes the files in written/ by running each benchmark tool on the programs in programs/.
#
#     tests/importing/real/make.sh [TOOL...]
#
# The tests need only the files. This script needs, on Debian 12:
#     apt-get install librust-criterion-dev g++    and cargo, from rustup
#     micromamba create -p PREFIX -c conda-forge go hyperfine benchmark
#     pip install pytest-benchmark pytest-codspeed pyperf asv virtualenv
# with PREFIX/bin and those Python tools on PATH. written/versions.txt says what made the files.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
out=$here/written
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r "$here/programs/." "$work"
mkdir -p "$out"

made_by() { # Replaces the tool's line in versions.txt.
    { grep -sv "^$tool: " "$out/versions.txt" || true; echo "$tool: $*"; } | sort > "$work/versions"
    mv "$work/versions" "$out/versions.txt"
}

python_version_of() {
    python -c "import importlib.metadata as m; print(m.version('$1'))"
}

run_go() {
    cd go
    local bench=(go test -trimpath -bench . -benchtime 1000x -benchmem)
    "${bench[@]}" -cpu 2 -count 2 ./cart > "$out/go.txt"
    "${bench[@]}" -cpu 2 -count 2 -json ./cart > "$out/go.jsonl"
    "${bench[@]}" -cpu 1 -bench Fill ./cart > "$out/go-one-core.txt"
    "${bench[@]}" -cpu 2 ./crash > "$out/go-crash.txt" || true
    made_by "$(go env GOVERSION)"
}

run_google() {
    local prefix
    prefix=$(dirname "$(command -v hyperfine)")/..
    g++ -O1 google.cc -I"$prefix/include" -L"$prefix/lib" -Wl,-rpath,"$prefix/lib" -lbenchmark -o bench
    ./bench --benchmark_min_time=0.01s --benchmark_format=json \
        --benchmark_out="$out/google.json" > "$out/google-printed.txt"
    ./bench --benchmark_min_time=0.01s --benchmark_format=csv > "$out/google-printed.csv" 2>&1
    made_by "$(grep -o 'v[0-9][0-9.]*' "$out/google.json")"
}

run_hyperfine() {
    hyperfine -N --runs 3 --export-json "$out/hyperfine.json" 'perl -e "$a = 1 x 5e7"' true > /dev/null
    made_by "$(hyperfine --version)"
}

run_cargo() {
    cd rust
    local bench=(cargo bench --offline --config 'source.crates-io.replace-with="debian"'
        --config 'source.debian.directory="/usr/share/cargo/registry"')
    local brief=(--noplot --sample-size 10 --warm-up-time 1 --measurement-time 1 --nresamples 1001)
    export RUSTC_BOOTSTRAP=1 # libtest's benchmarks are an unstable feature.
    "${bench[@]}" --no-run
    "${bench[@]}" --bench sums -- "${brief[@]}" --output-format bencher > "$out/criterion-bencher.txt"
    "${bench[@]}" --bench sums -- "${brief[@]}" > "$out/criterion.txt" 2>&1
    "${bench[@]}" --bench first --bench second > "$out/libtest.txt" 2>&1
    rm -rf "$out/criterion"
    cp -r target/criterion "$out/criterion"
    made_by "$(cargo --version), $(basename /usr/share/cargo/registry/criterion-0.3*)"
}

run_pytest() {
    python -m pytest -q -p no:codspeed bench_sums.py --benchmark-max-time 0.00001 \
        --benchmark-json "$out/pytest-benchmark.json"
    made_by "pytest-benchmark $(python_version_of pytest-benchmark)"
}

run_codspeed() {
    git init -q # Names are relative to the repository.
    python -m pytest -q -p no:benchmark bench_sums.py --codspeed --codspeed-max-time 0.1 \
        --codspeed-warmup-time 0.1
    # The file holds all of sysconfig, which is 40 kB of this machine's paths. Keep a few entries.
    python - .codspeed/results_*.json > "$out/codspeed.json" << 'END'
import json, sys
file = json.load(open(sys.argv[1]))
kept = ("prefix", "py_version", "abiflags", "SOABI", "MACHDEP", "HOST_GNU_TYPE")
file["python"]["sysconfig"] = {key: file["python"]["sysconfig"][key] for key in kept}
json.dump(file, sys.stdout, indent=2)
END
    made_by "pytest-codspeed $(python_version_of pytest-codspeed)"
}

run_pyperf() {
    rm -f "$out/pyperf.json"
    python -m pyperf timeit -q --name sum -p 2 -n 2 -l 1000 -o "$out/pyperf.json" 'sum(range(10))'
    made_by "$(python_version_of pyperf)"
}

run_asv() {
    cd asv
    git init -q -b main
    git add .
    git -c user.name=dev -c user.email=dev@example.org commit -q -m Start
    HOME=$work asv machine --machine builder-7 --os Linux --arch x86_64 --cpu 'Chip 9000' --num_cpu 2 --ram 8GB
    HOME=$work asv run --quick --machine builder-7 'main^!'
    rm -rf "$out/asv"
    cp -r results "$out/asv"
    made_by "$(python_version_of asv)"
}

for tool in ${@:-go google hyperfine cargo pytest codspeed pyperf asv}; do
    (cd "$work" && "run_$tool")
done

# The tests check that no host name is stored, so the host gets a name that they know.
python_home=$(python -c 'import sys; print(sys.prefix)')
find "$out" -type f -exec sed -i -e "s|$work|/work|g" -e "s|$python_home|/venv|g" -e "s|$out|/out|g" \
    -e "s|$HOME|/home/dev|g" -e "s|$(uname -r)|6.1.0|g" \
    -e "s|\"$(hostname)\"|\"builder-7\"|g" {} +
