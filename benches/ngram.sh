scripts/develop --release
debian_package g++ g++
build_binary=$(kenlm_program build_binary lm/build_binary_main.cc "lm util util/double-conversion")
python_env pyctcdecode pyctcdecode==0.5.0 kenlm ctc-beam-decoder==0.2.0 'numpy<2'
export PYTHONPATH=$PWD/python
"$ENVS/pyctcdecode/bin/python" benches/ngram_search.py "$@"
"$ENVS/pyctcdecode/bin/python" benches/ngram_loading.py "$build_binary" "$@"
