//! Where the bytes come from: a memory map, a slice, or a stream that may be compressed.

mod chain;
mod chunk;
mod decompress;
mod feed;
pub mod identify;
mod input;
mod name;
#[cfg(unix)]
mod shrink_guard;

pub use chain::Chain;
pub use chunk::Chunk;
pub use decompress::Compression;
pub use feed::{Feed, read_at};
pub use identify::Contents;
pub use input::Input;
pub use name::{mask_credentials, name_of_path, shell_word};
