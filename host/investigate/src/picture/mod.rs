//! Pictures of the network: the whole map as a file, and the part that a case is about as data.

mod case;
mod export;
mod graph;

pub use self::case::{Picture, PictureLink, PictureNode, PicturePath, Way};
pub use self::export::{dot, svg};
