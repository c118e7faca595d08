scripts/develop --release
python_env kaldi 'kaldifst==1.8.*' 'kaldilm==1.15.*' 'kaldi-decoder==0.3.*' numpy
debian_package fstinfo libfst-tools
debian_package /usr/bin/time time
PYTHONPATH=$PWD/python "$ENVS/kaldi/bin/python" benches/decoding.py "$(executable bin ctcgraph)" "$@"
