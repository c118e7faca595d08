scripts/develop --release
PYTHONPATH=$PWD/python k2_python benches/graphs.py "$@"
