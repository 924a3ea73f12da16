use anyhow::Context;

use super::Lines;

pub async fn log_in(mut lines: Lines, login: &[String]) -> anyhow::Result<Lines> {
    if !login.is_empty() {
        let arguments: String = login.iter().map(|argument| format!("${}\r\n{argument}\r\n", argument.len())).collect();
        let request = format!("*{}\r\n$4\r\nAUTH\r\n{arguments}", 1 + login.len());
        // The answer is not repeated, as a server that does not know AUTH quotes its arguments.
        lines.expect(request.as_bytes(), &["+OK"]).await.ok().context("it did not accept RINGWAY_REDIS_PASSWORD")?;
    }
    Ok(lines)
}

/// `NOAUTH` is a failure too, since it would hide `LOADING`.
pub async fn ping(lines: &mut Lines) -> anyhow::Result<()> {
    lines.expect(b"*1\r\n$4\r\nPING\r\n", &["+PONG"]).await
}

/// The keys are gone when it answers. Only their memory is freed later.
pub async fn flush(lines: &mut Lines) -> anyhow::Result<()> {
    lines.expect(b"*2\r\n$8\r\nFLUSHALL\r\n$5\r\nASYNC\r\n", &["+OK"]).await
}
