k2_python benches/words.py "$(executable bench words)" "$@"
