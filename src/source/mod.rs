//! Where the bytes come from: a memory map, a slice, or a stream that may be compressed.

mod chunk;
mod decompress;
mod feed;
pub mod identify;
mod input;

pub use chunk::Chunk;
pub use decompress::Compression;
pub use feed::Feed;
pub use input::{Contents, Input};
