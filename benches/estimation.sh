# KENLM names a checkout of kpu/kenlm, from which lmplz is built once.
debian_package bible bible-kjv
debian_package /usr/bin/time time
lmplz=$TARGET/lmplz
if [[ ! -x $lmplz ]]; then
    for library in program_options thread system; do
        debian_package "/usr/lib/$(g++ -dumpmachine)/libboost_$library.so" "libboost-${library/_/-}-dev"
    done
    sources=$(find "${KENLM:?}"/{lm,lm/builder,lm/common,util,util/stream,util/double-conversion} \
        -maxdepth 1 -name '*.cc' ! -name '*test*' ! -name '*_main.cc')
    g++ -O3 -DNDEBUG -DKENLM_MAX_ORDER=6 -w -I"$KENLM" $sources "$KENLM/lm/builder/lmplz_main.cc" \
        -lboost_program_options -lboost_thread -lboost_system -pthread -o "$lmplz"
fi
cargo build --release --locked
python_env estimation kenlm 'kaldilm==1.15.*' numpy
"$ENVS/estimation/bin/python" benches/estimation.py "$TARGET/release/ctcgraph" "$lmplz" "$@"
