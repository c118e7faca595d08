scripts/develop --release
icefall=$(checkout icefall)
PYTHONPATH=$PWD/python k2_python benches/graphs.py "$icefall" "$@"
