scripts/develop --release
debian_package g++ g++
python_env segmentation ctc-segmentation==1.7.5 'numpy<2'
PYTHONPATH=$PWD/python "$ENVS/segmentation/bin/python" benches/segmentation.py "$@"
