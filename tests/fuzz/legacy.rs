//! The format of Go 1.11 to 1.21.
#![no_main]

mod target;

libfuzzer_sys::fuzz_target!(|data: &[u8]| target::run(data, &[b"11", b"19", b"21"]));
