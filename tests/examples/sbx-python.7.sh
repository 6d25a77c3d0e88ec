# shellcheck shell=bash
# The package, as if it were installed. slow_python_package runs the examples from a wheel.
export PYTHONPATH=$SOURCE/src/python PYTHONDONTWRITEBYTECODE=1
