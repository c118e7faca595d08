scripts/develop --release
icefall=$(checkout icefall)
python_env kaldi 'kaldifst==1.8.*' 'kaldilm==1.15.*' 'kaldi-decoder==0.3.*' numpy
export PYTHONPATH=$PWD/python
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

"$ENVS/kaldi/bin/python" benches/lattice_quality.py "$folder" "$@"
k2_python benches/lattices.py "$folder" "$icefall" "$@"
