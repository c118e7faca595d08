k2_python benches/graphs.py "$(executable bench graphs)" "$@"
