scripts/develop --release
python_env torch torch==2.11.0 torchaudio==2.11.0 numpy
export PYTHONPATH=$PWD/python

k2_python benches/transducer.py pruned "$@"
"$ENVS/torch/bin/python" benches/transducer.py full
