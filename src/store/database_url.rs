//! The URL of a PostgreSQL database, read at least as strictly as libpq reads it.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use reqwest::Url;
use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgSslMode};

use super::{Error, Result};
use crate::ring::Quoted;

const MODE: [&str; 2] = ["sslmode", "ssl-mode"];
const AUTHORITY: [&str; 3] = ["sslrootcert", "ssl-root-cert", "ssl-ca"];
const CERTIFICATE: [&str; 2] = ["sslcert", "ssl-cert"];
const KEY: [&str; 2] = ["sslkey", "ssl-key"];
/// sqlx passes over any other in silence, so a typo would connect in plain text.
const OTHERS: [&str; 9] = [
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "application_name",
    "options",
    "statement-cache-capacity",
];

/// A `postgres://` URL. However it is printed, it shows no password.
#[derive(Clone)]
pub struct DatabaseUrl {
    url: Url,
    pub(super) options: PgConnectOptions,
    names_authority: bool,
}

impl FromStr for DatabaseUrl {
    type Err = Error;

    fn from_str(text: &str) -> Result<DatabaseUrl> {
        let invalid = |cause: &dyn fmt::Display| {
            Error::Unusable(format!(
                "the database URL is not valid ({cause}); write postgres://USER:PASSWORD@HOST/DATABASE, \
                 with any of / ? # @ % in the password percent-encoded"
            ))
        };
        let url = Url::parse(text).map_err(|error| invalid(&error))?;
        if !matches!(url.scheme(), "postgres" | "postgresql") {
            return Err(invalid(&"it does not start with postgres://"));
        }
        // Part of a password has then been taken for something that gets printed.
        if url.path().contains('@') || url.fragment().is_some() || url.query_pairs().any(|(name, _)| name.contains('@'))
        {
            return Err(invalid(&"it has a misplaced @ or #"));
        }
        let honoured = [&MODE[..], &AUTHORITY, &CERTIFICATE, &KEY, &OTHERS].concat();
        let is_honoured =
            |name: &str| honoured.contains(&name) || (name.starts_with("options[") && name.ends_with(']'));
        if let Some((name, _)) = url.query_pairs().find(|(name, _)| !is_honoured(name)) {
            let fix =
                if name.to_lowercase().contains("ssl") { "for TLS, write sslmode=verify-full" } else { "remove it" };
            return Err(Error::Unusable(format!(
                "the database URL has {}, which would be ignored; {fix}",
                Quoted(&name)
            )));
        }
        // PgBouncer refuses that setting, and no column is a float.
        let options = PgConnectOptions::from_url(&url).map_err(|error| invalid(&error))?.extra_float_digits(None);
        DatabaseUrl { url, options, names_authority: false }.with_strict_tls().map_err(Error::Unusable)
    }
}

impl DatabaseUrl {
    /// Whether one authority is to be trusted, and so none of the system's.
    pub fn names_authority(&self) -> bool {
        self.names_authority
    }

    /// Given an authority, libpq verifies against it in any mode that uses TLS. sqlx would not.
    fn with_strict_tls(mut self) -> Result<DatabaseUrl, String> {
        let mode = self.setting(&MODE, "PGSSLMODE").map(|mode| mode.parse::<PgSslMode>());
        let mode = mode.transpose().map_err(|error| format!("PGSSLMODE is not valid ({error})"))?.unwrap_or_default();
        if matches!(mode, PgSslMode::Disable) {
            return Ok(self);
        }
        let usual = dirs::home_dir().map(|home| home.join(".postgresql/root.crt")).filter(|file| file.exists());
        let usual = usual.filter(|_| matches!(mode, PgSslMode::Require | PgSslMode::VerifyCa));
        let authority = self.setting(&AUTHORITY, "PGSSLROOTCERT").or(usual.map(|file| file.display().to_string()));
        for (name, file) in [
            (AUTHORITY[0], &authority),
            (CERTIFICATE[0], &self.setting(&CERTIFICATE, "PGSSLCERT")),
            (KEY[0], &self.setting(&KEY, "PGSSLKEY")),
        ] {
            // In place of a file's name, sqlx takes its text.
            if let Some(file) = file.as_ref().filter(|file| !file.contains("-----BEGIN")).map(PathBuf::from) {
                let pem =
                    std::fs::read(&file).map_err(|error| format!("cannot read {name} {}: {error}", file.display()))?;
                if memchr::memmem::find(&pem, b"-----BEGIN").is_none() {
                    return Err(format!("{name} {} is not in PEM form; convert it with openssl", file.display()));
                }
            }
        }
        self.names_authority = authority.is_some();
        match (authority, mode) {
            (Some(_), PgSslMode::VerifyFull) => {}
            (Some(authority), _) => self.options = self.options.ssl_mode(PgSslMode::VerifyCa).ssl_root_cert(authority),
            (None, PgSslMode::VerifyCa) => Err(
                "sslmode=verify-ca with no sslrootcert would trust anyone with a public certificate; give one, or use verify-full",
            )?,
            (None, _) => {}
        }
        Ok(self)
    }

    fn setting(&self, names: &[&str], variable: &str) -> Option<String> {
        let given = self.url.query_pairs().filter(|(name, _)| names.contains(&&**name)).last();
        given
            .map(|(_, value)| value.into_owned())
            .or_else(|| std::env::var(variable).ok())
            .filter(|value| !value.is_empty())
    }
}

impl fmt::Display for DatabaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let url = &self.url;
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        write!(f, "postgres://{}{port}{}", url.host_str().unwrap_or_default(), url.path())
    }
}

impl fmt::Debug for DatabaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
