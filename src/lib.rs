pub mod registry;
pub mod ring;
pub mod store;
