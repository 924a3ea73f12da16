//! The set of tokens in force. Only their hashes are kept, and no message shows one.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::catalog::Selection;
use crate::http::budget::Budget;
use crate::http::problem::{Code, Problem, Result};
use crate::registry::Author;
use crate::ring::Quoted;
use crate::rules::{Scope, check_ring_pattern};

/// Each role may do all that the one before it may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Read,
    /// May also register, beat and remove nodes that have a TTL.
    Member,
    Write,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Role::Read => "read",
            Role::Member => "member",
            Role::Write => "write",
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct TokensError(String);

#[derive(Clone, Copy, Eq)]
struct Fingerprint([u8; 32]);

impl Fingerprint {
    fn of(secret: &[u8]) -> Fingerprint {
        Fingerprint(Sha256::digest(secret).into())
    }
}

impl PartialEq for Fingerprint {
    fn eq(&self, other: &Fingerprint) -> bool {
        let words =
            |bytes: &[u8; 32]| std::array::from_fn::<_, 4, _>(|word| u64::from_ne_bytes(bytes.as_chunks().0[word]));
        words(&self.0).ct_eq(&words(&other.0)).into()
    }
}

impl Hash for Fingerprint {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write(&self.0);
    }
}

pub struct Token {
    name: Arc<str>,
    role: Role,
    /// `None` for every ring.
    rings: Option<Selection>,
    fingerprint: Fingerprint,
    share: OnceLock<Arc<Budget>>,
}

impl Token {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn role(&self) -> Role {
        self.role
    }

    /// Its share of the server's budget.
    pub(in crate::http) fn share_of(&self, whole: &Arc<Budget>) -> &Arc<Budget> {
        self.share.get_or_init(|| whole.share())
    }

    pub fn sees(&self, ring: &str) -> bool {
        self.rings.as_ref().is_none_or(|rings| rings.contains(ring))
    }

    /// The answer is the same whether or not the ring exists.
    pub fn check_ring(&self, ring: &str) -> Result<()> {
        if self.sees(ring) {
            return Ok(());
        }
        Err(Problem::new(Code::Forbidden, format!("token {:?} does not cover ring {}", self.name, Quoted(ring))))
    }

    pub fn check_every_ring(&self) -> Result<()> {
        // Only a pattern that matches any text matches a name that no ring can have.
        if self.sees("*") {
            return Ok(());
        }
        Err(Problem::new(Code::Forbidden, format!("token {:?} covers only some rings, and this needs all", self.name)))
    }

    pub fn check_role(&self, needed: Role) -> Result<()> {
        if self.role >= needed {
            return Ok(());
        }
        let (name, role, needed) = (&self.name, self.role.name(), needed.name());
        Err(Problem::new(Code::Forbidden, format!("token {name:?} has the role {role}, and this needs {needed}")))
    }

    pub fn author(&self) -> Author {
        let scope = if self.role == Role::Write { Scope::AllNodes } else { Scope::NodesWithTtl };
        Author { name: self.name.clone(), scope }
    }
}

pub struct Tokens {
    by_fingerprint: HashMap<Fingerprint, Arc<Token>>,
    /// Stands for every caller of a server without tokens.
    anyone: Option<Arc<Token>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TokensFile {
    tokens: Vec<FileEntry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FileEntry {
    name: String,
    token: String,
    role: String,
    rings: Vec<String>,
}

impl Tokens {
    /// With none of the three, anyone may do anything. A file with no tokens in it lets nobody in.
    pub fn new(admin: Option<&str>, read: Option<&str>, file: Option<&str>) -> Result<Tokens, TokensError> {
        let is_open = admin.is_none() && read.is_none() && file.is_none();
        let anyone = || Token {
            name: "anonymous".into(),
            role: Role::Write,
            rings: None,
            fingerprint: Fingerprint([0; 32]),
            share: OnceLock::new(),
        };
        let mut tokens = Tokens { by_fingerprint: HashMap::default(), anyone: is_open.then(|| Arc::new(anyone())) };
        for (source, name, secret, role) in
            [("RINGWAY_ADMIN_TOKEN", "admin", admin, Role::Write), ("RINGWAY_READ_TOKEN", "read", read, Role::Read)]
        {
            if let Some(secret) = secret {
                tokens.add(name, secret, role, None).map_err(|cause| TokensError(format!("{source}: {cause}")))?;
            }
        }
        for (entry, number) in file.map(parse_file).transpose()?.into_iter().flatten().zip(1..) {
            tokens
                .add_entry(&entry)
                .map_err(|cause| TokensError(format!("entry {number} of the tokens file: {cause}")))?;
        }
        Ok(tokens)
    }

    pub fn is_open(&self) -> bool {
        self.anyone.is_some()
    }

    pub fn are_several(&self) -> bool {
        self.by_fingerprint.len() > 1
    }

    pub fn has_role(&self, role: Role) -> bool {
        self.by_fingerprint.values().any(|token| token.role == role)
    }

    pub(super) fn anyone(&self) -> Option<&Arc<Token>> {
        self.anyone.as_ref()
    }

    pub(super) fn identify(&self, secret: &[u8]) -> Option<&Arc<Token>> {
        self.by_fingerprint.get(&Fingerprint::of(secret))
    }

    /// Whether a token from an earlier set may still read a ring.
    pub(in crate::http) fn still_allows(&self, token: &Token, ring: &str) -> bool {
        self.is_open() || self.by_fingerprint.get(&token.fingerprint).is_some_and(|token| token.sees(ring))
    }

    /// Whether a token from an earlier set still covers the same rings.
    pub(in crate::http) fn still_has(&self, token: &Token) -> bool {
        self.is_open() || self.by_fingerprint.get(&token.fingerprint).is_some_and(|now| now.rings == token.rings)
    }

    fn add_entry(&mut self, entry: &FileEntry) -> Result<(), &'static str> {
        let role = [Role::Read, Role::Member, Role::Write]
            .into_iter()
            .find(|role| role.name().eq_ignore_ascii_case(&entry.role));
        let role = role.ok_or("its role must be read, member or write")?;
        if !(1..=64).contains(&entry.name.len())
            || entry.name.contains(char::is_control)
            || entry.name == Author::SERVICE
        {
            return Err("its name must be 1 to 64 bytes of plain text, and not \"ringway\"");
        }
        let is_pattern = |pattern: &String| check_ring_pattern(pattern).is_ok();
        if entry.rings.is_empty() || !entry.rings.iter().all(is_pattern) {
            return Err(
                "its rings must list ring names, in which * stands for any text, such as [\"cache-*\"] or [\"*\"]",
            );
        }
        self.add(&entry.name, &entry.token, role, Some(Selection::new(&entry.rings)))
    }

    fn add(&mut self, name: &str, secret: &str, role: Role, rings: Option<Selection>) -> Result<(), &'static str> {
        // A secret read from a file often ends in a newline, which no header could carry.
        let secret = secret.trim();
        if secret.is_empty() {
            return Err("the token is empty; give it a value or leave it unset");
        }
        if !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err("the token must be printable ASCII without spaces");
        }
        if secret.to_ascii_uppercase().starts_with("REPLACE-ME") {
            return Err("the token is the manual's placeholder; make one with `openssl rand -hex 32`");
        }
        let fingerprint = Fingerprint::of(secret.as_bytes());
        match self.by_fingerprint.insert(
            fingerprint,
            Arc::new(Token { name: name.into(), role, rings, fingerprint, share: OnceLock::new() }),
        ) {
            Some(_) => Err("the token is the same as another one"),
            None => Ok(()),
        }
    }
}

/// The parser's own message would quote the file, so only its place is passed on.
fn parse_file(text: &str) -> Result<Vec<FileEntry>, TokensError> {
    serde_saphyr::from_str(text).map(|file: TokensFile| file.tokens).map_err(|error| {
        let place = error.location().map(|place| format!(" at line {}", place.line())).unwrap_or_default();
        TokensError(format!(
            "the tokens file is not valid{place}; it must be YAML or JSON with a list `tokens`, \
             each entry having exactly `name`, `token`, `role` and a list `rings`"
        ))
    })
}
