python3 benches/scaling.py "$(executable bin ctcgraph)" "$@"
