pub mod ring;
pub mod store;
