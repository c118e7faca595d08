scripts/develop --release
debian_package espeak-ng espeak-ng
debian_package bible bible-kjv
debian_package /usr/share/asterisk/sounds/en asterisk-core-sounds-en-wav
torch_env
python_env parakeet transformers==5.27.1 av librosa
PYTHONPATH=$PWD/python:$(site_packages parakeet) "$ENVS/torch/bin/python" benches/lm_weights.py "$@"
