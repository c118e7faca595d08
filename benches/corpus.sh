python3 benches/corpus.py "$(executable bench corpus)" "$@"
