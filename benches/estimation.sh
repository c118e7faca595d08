debian_package bible bible-kjv
debian_package /usr/bin/time time
for library in program_options thread system; do
    debian_package "/usr/lib/$(g++ -dumpmachine)/libboost_$library.so" "libboost-${library/_/-}-dev"
done
lmplz=$(kenlm_program lmplz lm/builder/lmplz_main.cc "lm lm/builder lm/common util util/stream util/double-conversion" \
    -lboost_program_options -lboost_thread -lboost_system -pthread)
cargo build --release --locked
python_env estimation kenlm 'kaldilm==1.15.*' numpy
"$ENVS/estimation/bin/python" benches/estimation.py "$TARGET/release/ctcgraph" "$lmplz" "$@"
