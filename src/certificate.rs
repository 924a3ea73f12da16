//! Why a peer's TLS certificate was refused, in words that say what to do.

/// Takes the text of an error from rustls, which other libraries pass on only as text.
pub fn explain(error: &str) -> Option<&'static str> {
    const CAUSES: [(&str, &str); 6] = [
        (
            "UnsupportedCertVersion",
            "its certificate is X.509 version 1; issue it again with a subjectAltName, which makes it version 3",
        ),
        (
            "CaUsedAsEndEntity",
            "its certificate is marked as an authority, as `openssl req -x509` makes it; issue it again with basicConstraints=CA:FALSE",
        ),
        (
            "not valid for name",
            "its certificate is not for this host; call it by a name in the certificate's subjectAltName, or add this one there, as the common name does not count",
        ),
        (
            "UnknownIssuer",
            "its certificate is not from an authority that is trusted; give the file of the one that signed it",
        ),
        (
            "BadSignature",
            "its certificate was not signed by the authority that is trusted; give the file of the one that signed it",
        ),
        ("expired", "its certificate has expired; renew it"),
    ];
    let cause = CAUSES.iter().find(|(mark, _)| error.contains(mark)).map(|&(_, cause)| cause);
    error.contains("invalid peer certificate").then(|| cause.unwrap_or("its certificate was refused; check it"))
}

/// The error's text, after its explanation if it has one.
#[cfg(feature = "server")]
pub fn explained(error: impl ToString) -> String {
    let error = error.to_string();
    explain(&error).map(|advice| format!("{advice} ({error})")).unwrap_or(error)
}
