scripts/develop --release
icefall=$(checkout icefall)
python_env kaldi 'kaldifst==1.8.*' 'kaldilm==1.15.*' 'kaldi-decoder==0.3.*' numpy
debian_package fstcompose libfst-tools
export PYTHONPATH=$PWD/python
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

"$ENVS/kaldi/bin/python" benches/algorithms.py "$folder" "$@"
k2_python benches/icefall_scripts.py "$folder" "$icefall" "$@"
