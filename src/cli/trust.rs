//! Trusting only the authority that a database URL names, as libpq does.
//!
//! sqlx always adds the system's authorities, and only the environment says where those are. A
//! process cannot safely change its own environment, so it starts again in its own place.

#[cfg(unix)]
pub fn drop_system_authorities() -> anyhow::Result<()> {
    use std::env;
    use std::os::unix::process::CommandExt;

    const NONE: &str = "/dev/null";
    if env::var_os("SSL_CERT_FILE").is_some_and(|file| file == NONE) && env::var_os("SSL_CERT_DIR").is_none() {
        return Ok(());
    }
    let mut again = std::process::Command::new(env::current_exe()?);
    again.args(env::args_os().skip(1)).env("SSL_CERT_FILE", NONE).env_remove("SSL_CERT_DIR");
    Err(anyhow::Error::new(again.exec()).context("cannot start again with only sslrootcert trusted"))
}

#[cfg(not(unix))]
pub fn drop_system_authorities() -> anyhow::Result<()> {
    eprintln!("warning: the system's authorities are trusted beside sslrootcert; use sslmode=verify-full");
    Ok(())
}
