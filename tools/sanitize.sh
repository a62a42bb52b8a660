#!/usr/bin/env bash
# Builds the core with GCC's sanitizers (address,undefined or thread) and runs the tests on it.
set -euo pipefail
cd "$(dirname "$0")/.."
kind=$1
build=$PWD/build/sanitize-${kind%%,*}
python=${SANITIZE_PYTHON:-$PWD/.venv/bin/python}

mkdir -p "$build/package"
cp -r python/steadfit "$build/package/"
cmake -S . -B "$build" -G Ninja -DSTEADFIT_SANITIZE="$kind" -DCMAKE_CXX_FLAGS=-O1 \
  -DCMAKE_BUILD_TYPE=None -DCMAKE_STRIP=true -DPython_EXECUTABLE="$python" \
  -Dpybind11_DIR="$("$python" -m pybind11 --cmakedir)" \
  -DCMAKE_LIBRARY_OUTPUT_DIRECTORY="$build/package/steadfit" >/dev/null
cmake --build "$build" --target _cpu _core_baseline --parallel "$(nproc)"

if [ "$kind" = thread ]; then
  runtime=libtsan.so
  selection=(-k thread -m "not isolated")
else
  runtime=libasan.so
  selection=(-m "not isolated")
fi
# Python itself is not instrumented, so the runtime is preloaded and its leaks are not ours.
# -S skips the hook of the editable install, which would load the ordinary build.
site=$("$python" -c "import sysconfig; print(sysconfig.get_path('purelib'))")
setarch -R env STEADFIT_CORE=baseline OPENBLAS_NUM_THREADS=1 PYTHONPATH="$build/package:$site" \
  LD_PRELOAD="$(c++ -print-file-name=$runtime) $(c++ -print-file-name=libstdc++.so)" \
  ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
  TSAN_OPTIONS=halt_on_error=1:ignore_noninstrumented_modules=1 \
  "$python" -S -m pytest -q --capture=sys "${selection[@]}"
