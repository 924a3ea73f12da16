use super::Lines;

pub async fn ping(lines: &mut Lines) -> anyhow::Result<()> {
    // One that wants a password has shown that it is well by saying so.
    lines.expect(b"version\r\n", &["VERSION ", "CLIENT_ERROR unauthenticated"]).await
}

pub async fn flush(lines: &mut Lines) -> anyhow::Result<()> {
    lines.expect(b"flush_all\r\n", &["OK"]).await
}
