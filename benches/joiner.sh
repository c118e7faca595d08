scripts/develop --release
torch_env
python_env parakeet transformers==5.27.1 av librosa
PYTHONPATH=$PWD/python:$(site_packages parakeet) "$ENVS/torch/bin/python" benches/joiner.py
