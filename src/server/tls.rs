use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, anyhow};
use arc_swap::ArcSwap;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

use crate::certificate::explained;

pub struct TlsFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

/// A certificate that can be replaced while the server runs.
pub struct Tls {
    files: TlsFiles,
    config: ArcSwap<ServerConfig>,
}

impl Tls {
    pub fn load(files: TlsFiles) -> anyhow::Result<Tls> {
        Ok(Tls { config: ArcSwap::from_pointee(files.read()?), files })
    }

    /// Reads the files again, for new connections. If that fails, the old certificate stays.
    pub fn reload(&self) -> anyhow::Result<()> {
        self.files.read().map(|config| self.config.store(Arc::new(config)))
    }

    pub(super) fn acceptor(&self) -> TlsAcceptor {
        self.config.load_full().into()
    }
}

impl TlsFiles {
    fn read(&self) -> anyhow::Result<ServerConfig> {
        let (certificate, key) = (self.certificate.display(), self.key.display());
        let chain = CertificateDer::pem_file_iter(&self.certificate).and_then(Iterator::collect);
        let chain = chain.with_context(|| format!("cannot read PEM certificates from {certificate}"))?;
        let pem = std::fs::read(&self.key).with_context(|| format!("cannot read {key}"))?;
        // The parser's own message may quote a line of the key.
        let secret =
            PrivateKeyDer::from_pem_slice(&pem).map_err(|_| anyhow!("{key} holds no unencrypted PEM private key"))?;
        let builder = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let config =
            builder.with_safe_default_protocol_versions()?.with_no_client_auth().with_single_cert(chain, secret);
        let mut config =
            config.map_err(|error| anyhow!("cannot use {certificate} with {key}: {}", explained(error)))?;
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok(config)
    }
}
