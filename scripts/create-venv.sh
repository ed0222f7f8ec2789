#!/bin/sh
# Usage: create-venv.sh DIRECTORY. PYTHON chooses the interpreter.
set -eu

# The default Python if PYNQ 3 runs on it, then any on which it does, then any that we run on.
find_python() {
    for newest in 12 99; do
        for python in python3 python3.12 python3.11 python3.10; do
            if "$python" -c "import sys; sys.exit(not 10 <= sys.version_info[1] <= $newest)" \
                2>/dev/null; then
                echo "$python"
                return
            fi
        done
    done
    echo "pynq-ecc needs Python 3.10 or later. PYTHON=... names one." >&2
    return 1
}

command -v "${PYTHON:-python3}" >/dev/null || sh "$(dirname "$0")/install-tools.sh" venv
python=${PYTHON:-$(find_python)}
"$python" -c "import ensurepip" 2>/dev/null || sh "$(dirname "$0")/install-tools.sh" venv
echo "Creating $1 with $("$python" --version)"
"$python" -m venv "$1"
