//! HAProxy's lines, and which of them have no say in where a key goes.

use crate::proxies::harmless::Names;

/// The sections that hold no pool.
pub const OTHER_SECTIONS: Names = Names(
    "global frontend resolvers peers userlist mailers cache program http-errors ring log-forward fcgi-app crt-store
     traces acme log-profile healthcheck",
);

const HARMLESS: Names = Names(
    "acl backlog bind bind-process block capture clitcpka-* clitimeout compression contimeout declare default_backend
     description disabled dynamic-cookie-key email-alert enabled error-log-format errorfile errorfiles errorloc*
     external-check filter force-persist fullconn grace guid http-after-response http-check http-error http-request
     http-response http-reuse http-send-name-header id ignore-persist load-server-state-from-file log log-*
     max-keep-alive-queue max-session-srv-conns maxconn monitor monitor-* quic-initial rate-limit redirect redispatch
     reqadd retries retry-on rsp* server-state-file-name source srvtcpka-* srvtimeout stats stick-table tcp-check
     tcp-request tcp-response timeout unique-id-* use-fcgi-app use_backend",
);

const HARMLESS_OPTIONS: Names = Names(
    "abortonclose accept-* allbackups checkcache clitcpka contstats disable-h2-upgrade dontlog* external-check
     forceclose forwarded forwardfor h1-case-adjust-* http-* httpchk httpclose httplog httpslog idle-close-on-response
     independent-streams ldap-check log-* logasap mysql-check nolinger originalto persist pgsql-check
     prefer-last-server redis-check redispatch smtpchk socket-stats splice-* spop-check srvtcpka ssl-hello-chk
     tcp-check tcp-smart-* tcpka tcplog",
);

/// The words that name a directive, as two do in `option httplog`.
pub fn name_of(words: &[&str]) -> String {
    let length = match words {
        ["no" | "default", "option", ..] => 3,
        ["no" | "option", ..] => 2,
        _ => 1,
    };
    words[..length.min(words.len())].join(" ")
}

pub fn is_harmless(words: &[&str]) -> bool {
    match words {
        ["no" | "default", "option", ..] | ["no", "log"] => true,
        ["hash-balance-factor", "0"] | ["hash-preserve-affinity", "always"] => true,
        ["option", name, ..] => HARMLESS_OPTIONS.has(name),
        [name, ..] => HARMLESS.has(name),
        [] => true,
    }
}

pub fn words(line: &str) -> Vec<String> {
    let (mut words, mut word, mut quote, mut chars) = (Vec::new(), None::<String>, None, line.chars());
    while let Some(c) = chars.next() {
        match c {
            '\\' if quote != Some('\'') => word.get_or_insert_default().extend(chars.next()),
            _ if quote == Some(c) => quote = None,
            '"' | '\'' if quote.is_none() => quote = Some(c),
            '#' if quote.is_none() => break,
            _ if quote.is_none() && c.is_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    words
}
