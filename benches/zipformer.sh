scripts/develop --release
icefall=$(checkout icefall)
k2_python -m pip install --quiet packaging kaldifst kaldilm
PYTHONPATH=$PWD/python k2_python benches/zipformer.py "$icefall" "$@"
