//! The command `feats`.

use std::fs;

use serde_json::json;

use crate::common::{Ran, Scratch, fixture};
use crate::{PROGRAM, htk, json_lines, ramp};

#[test]
fn feats_describes_and_splices() {
    let dir = Scratch::new();
    assert!(
        dir.ctcgraph("feats @/librivox/chunk_dots.scp")
            .clean()
            .starts_with("ss-0870\t708\t13\tMFCC_0\nss-0880\t297\t")
    );
    dir.write("a.htk", htk(&ramp(0, 3, 2)));
    assert_eq!(dir.ctcgraph("feats a.htk --rows --trim 1").clean(), "a\t1\t2\tUSER\n 1.0 1.25\n");
    let spliced =
        json_lines(&dir.ctcgraph("feats a.htk --context 1 --rearrange --rows --json").clean());
    let rows = [
        [0.0, 0.0, 1.0, 0.25, 0.25, 1.25],
        [0.0, 1.0, 2.0, 0.25, 1.25, 2.25],
        [1.0, 2.0, 2.0, 1.25, 2.25, 2.25],
    ];
    assert_eq!(spliced, [json!({"key": "a", "frames": 3, "dim": 6, "kind": "USER", "rows": rows})]);
    dir.write("conf", "TARGETKIND = USER_D\nSAVEWITHCRC = T\n");
    assert_eq!(
        dir.ctcgraph("feats a.htk --config conf").warns(&["conf:2: `SAVEWITHCRC`"]),
        "a\t3\t4\tUSER_D\n"
    );
    dir.ctcgraph("feats a.htk --trim 2").fails(&["a.htk:", "cannot be trimmed"]);
}

#[test]
fn conversions_keep_keys_and_values() {
    let dir = Scratch::new();
    dir.write("f.htk", htk(&ramp(0, 5, 2)));
    dir.write("scp", "a/b.1.mfc=f.htk[0,1]\nc=f.htk[2,4]\n");
    let values = |path| dir.ctcgraph(&format!("feats {path} --rows")).clean().replace("USER", "-");
    for (output, flags) in
        [("all.ark", ""), ("wide.ark", "--double"), ("all.txt", ""), ("folder", "")]
    {
        assert_eq!(dir.ctcgraph(&format!("feats scp -o {output} {flags}")).clean(), "");
        assert_eq!(values(output), values("scp"), "{output}");
    }
    let mut piped = dir.command(PROGRAM, "feats - --rows");
    let piped = piped.stdin(fs::File::open(dir.path("all.ark")).unwrap()).output().unwrap();
    assert_eq!(Ran::from(piped).clean(), values("scp"));

    dir.ctcgraph("feats scp --format htk -o htk").clean();
    assert_eq!(dir.list("htk"), ["a%2Fb.1.htk", "c.htk"]);
    dir.ctcgraph(
        "feats @/librivox/mfcc/ss-0880.mfc --compress --checksum --little-endian -o c.mfc",
    )
    .clean();
    assert!(
        fs::read(dir.path("c.mfc")).unwrap()
            == fs::read(fixture("librivox/variants/mfcc_0_c_k.le.htk")).unwrap()
    );

    dir.ctcgraph("feats scp -o one.npy").fails(&["2 matrices", "folder"]);
    dir.ctcgraph("feats scp --compress -o folder").fails(&["--format htk"]);
    dir.write("scp", "a=f.htk\nb=gone.htk\n");
    dir.ctcgraph("feats scp -o half.ark").fails(&["scp:2:"]);
    assert!(!dir.path("half.ark").exists());
}

#[test]
fn what_is_not_features_is_neither_read_nor_written_as_such() {
    let dir = Scratch::new();
    dir.ctcgraph("feats @/librivox/words.mlf").fails(&["words.mlf:1:", "not an MLF"]);
    dir.write("a.htk", htk(&ramp(0, 3, 2)));
    dir.ctcgraph("feats a.htk --json -o a.json").fails(&["a.json:", "standard output"]);

    dir.write("wide.ark", b"k \0BFM \x04\0\0\0\0\x04\xff\xff\xff\x7f");
    dir.ctcgraph("feats wide.ark").fails(&["damaged size"]);
    let mut npy = Vec::new();
    ramp(0, 0, 1 << 30).write_npy(&mut npy).unwrap();
    dir.write("wide.npy", npy);
    dir.ctcgraph("feats wide.npy").fails(&["the shape is"]);
}
