//! The JSON shapes that several routes share. They are promises to clients, so they stay apart
//! from the core types.

mod keys;
mod node;
mod ring;
mod values;

pub use keys::{Batch, BatchKind, Ids, Keys};
pub use node::{Node, NodeInput, NodeList};
pub use ring::{Ring, RingInput};
pub use values::{Algorithm, Capped, Object, Text};
