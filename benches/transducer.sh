scripts/develop --release
torch_env
export PYTHONPATH=$PWD/python

k2_python benches/transducer.py pruned "$@"
"$ENVS/torch/bin/python" benches/transducer.py full
