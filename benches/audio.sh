scripts/develop --release
torch_env
python_env audio transformers==5.27.1 av librosa piper-tts
PYTHONPATH=$PWD/python:$(site_packages audio) "$ENVS/torch/bin/python" benches/audio.py "$@"
