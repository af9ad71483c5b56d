//! The format of Go 1.22 and later.
#![no_main]

mod target;

libfuzzer_sys::fuzz_target!(|data: &[u8]| target::run(data, &[b"22", b"23", b"25", b"26"]));
