//! The checked-in protobuf code is what `proto/profile.proto` compiles to.

use std::{env, fs};

#[test]
fn generated_code_is_current() {
    let folder = tempfile::tempdir().unwrap();
    let descriptors = protox::compile(["profile.proto"], ["proto"]).unwrap();
    prost_build::Config::new().out_dir(folder.path()).compile_fds(descriptors).unwrap();
    let fresh = fs::read_to_string(folder.path().join("perftools.profiles.rs")).unwrap();

    let path = "proto/perftools.profiles.rs";
    if env::var_os("UPDATE_PROTO").is_some() {
        fs::write(path, &fresh).unwrap();
    }
    let checked_in = fs::read_to_string(path).unwrap();
    assert!(checked_in.lines().eq(fresh.lines()), "run: UPDATE_PROTO=1 cargo test proto");
}
