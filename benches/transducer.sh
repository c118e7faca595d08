scripts/develop --release
torch_env
k2=$(checkout k2)
export PYTHONPATH=$PWD/python

k2_python benches/transducer.py pruned --k2 "$k2" "$@"
"$ENVS/torch/bin/python" benches/transducer.py full
