//! Kafka's partitioners, which are `modulo` over a topic's partitions.

use std::sync::Arc;

use super::modulo::Modulo;
use super::{Algorithm, Weights};
use crate::ring::hash::PlainHash;
use crate::ring::{Accepts, KeyHash, Setting};

pub const KAFKA: Algorithm = Algorithm {
    name: "kafka",
    about: "as Kafka's producers",
    weights: Weights::None,
    settings: &[Setting {
        name: "hash",
        about: "murmur2 for the Java client, and crc32 for librdkafka's default",
        accepts: Accepts::OneOf(&["murmur2", "crc32"]),
    }],
    recipe: |settings| Arc::new(Modulo(if settings.name("hash") == "crc32" { KeyHash::Crc32 } else { MURMUR2 })),
};

const MURMUR2: KeyHash = KeyHash::Plain(&PlainHash {
    name: "kafka-murmur2",
    rule: "its MurmurHash2 with seed 0x9747B28C, less the top bit",
    hash: |key| murmur2::murmur2(key, murmur2::KAFKA_SEED) & 0x7FFF_FFFF,
});
