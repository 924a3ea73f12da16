//! Ids that look like something pasted in their place. Each of these is a valid id, but would be
//! hashed as it stands, and most keys would go astray.

use std::net::Ipv4Addr;

/// What an id seems to be, and the fix.
pub fn mistake_in(id: &str) -> Option<&'static str> {
    const SEPARATORS: [char; 2] = [',', ';'];
    let lower = id.to_ascii_lowercase();
    let words: Vec<&str> = lower.split_whitespace().map(|word| word.trim_matches(SEPARATORS)).collect();
    let items: Vec<&str> = lower.split(SEPARATORS).map(str::trim).filter(|item| !item.is_empty()).collect();

    Some(if lower.contains("%3a%2f%2f") || lower.rsplit_once("%3a").is_some_and(|(_, port)| is_port(port)) {
        "looks percent-encoded; give the decoded text"
    } else if id.starts_with('#') || id.starts_with("//") {
        "looks like a comment; leave it out"
    } else if is_configuration(id) {
        "looks like a line from a configuration file; give only the servers, each as a node of its own"
    } else if is_enclosed(id) {
        "has quotes or brackets around it, which would be hashed too; remove them"
    } else if (items.len() > 1 && items.iter().all(|item| is_name(item)))
        || (words.len() > 1 && words.iter().all(|word| is_address(word)))
    {
        "looks like a list of servers; give each as a node of its own"
    } else if is_server_line(&words) {
        "looks like a line from a list of servers; give only the part that your software hashes as the id \
         (the server's name if it has one, else its address), and the rest as address, weight and state"
    } else if has_weight_after_port(&lower) {
        "seems to have a weight after its port; give host:port as the id, and the weight as weight"
    } else if id.starts_with(SEPARATORS) || id.ends_with(SEPARATORS) {
        "has a comma or semicolon at one end; remove it"
    } else {
        return None;
    })
}

/// Such as `upstream pages {`, `hash $uri` or `SERVERS=10.0.0.1:11211`.
fn is_configuration(id: &str) -> bool {
    let is_syntax = |word: &str| ["{", "}"].contains(&word) || word.starts_with('$') || word.ends_with('{');
    let sets_a_server = |(name, value): (&str, &str)| {
        let first = value.trim_start_matches([' ', '"', '\'', '[']).split([',', ';', ' ', '"', '\'']).next();
        !name.contains([':', '/']) && !name.starts_with("--") && first.is_some_and(is_address)
    };
    id.split_whitespace().any(is_syntax) || id.split_once('=').is_some_and(sets_a_server)
}

/// Such as `10.0.0.1:11211:1 shard-a` or `server backend max_fails=3`, but not `rack 4`.
fn is_server_line(words: &[&str]) -> bool {
    let is_option = |word: &str| {
        word.split_once('=')
            .is_some_and(|(name, _)| ["weight", "max_fails", "fail_timeout", "max_conns"].contains(&name))
    };
    match words {
        [] => false,
        [only] => only.starts_with("--server="),
        ["-", ..] => true,
        ["server", host, ..] if host.contains('.') => true,
        [socket, _] if socket.starts_with('/') && socket.contains(':') => true,
        _ => {
            words.iter().any(|word| is_address(word) || has_weight_after_port(word) || is_option(word) || *word == "#")
        }
    }
}

/// twemproxy's and PHP's `host:port:weight`, libmemcached's `host:port/?weight`, or a URL's `weight=`.
fn has_weight_after_port(text: &str) -> bool {
    let ends_in_weight = |separator| {
        text.rsplit_once(separator).is_some_and(|(address, weight)| is_number(weight) && is_host_and_port(address))
    };
    ends_in_weight(":")
        || ends_in_weight("/?")
        || ends_in_weight("=")
        || text.contains("?weight=")
        || text.contains("&weight=")
}

fn is_enclosed(id: &str) -> bool {
    let inside = |(open, close)| id.strip_prefix(open)?.strip_suffix(close);
    // Splitting a list at its commas leaves marks at one end.
    let bare = id.trim_matches(['"', '\'', '[', ']']);
    [('"', '"'), ('\'', '\''), ('“', '”'), ('‘', '’')].into_iter().any(|marks| inside(marks).is_some())
        || (bare != id && is_address(bare))
        // Brackets belong around an IPv6 address.
        || inside(('[', ']')).is_some_and(|list| list.contains([',', '"', '\'']))
}

fn is_address(word: &str) -> bool {
    is_host_and_port(word) || word.parse::<Ipv4Addr>().is_ok() || word.starts_with("unix:/")
}

/// An IPv6 host must be in brackets, or its groups would pass for a port and a weight.
fn is_host_and_port(text: &str) -> bool {
    let is_host = |host: &str| match host.strip_prefix('[') {
        Some(rest) => rest.ends_with(']'),
        None => is_name(host) && !host.contains(':') && !is_number(host),
    };
    text.rsplit_once(':').is_some_and(|(host, port)| is_host(host) && is_port(port))
}

/// Small numbers, as in `shard:1:2`, are more often indexes.
fn is_port(text: &str) -> bool {
    is_number(text) && text.parse::<u16>().is_ok_and(|port| port >= 80)
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Made of what host names, addresses and plain URLs are.
fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "._-:/[]".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_pasted_is_recognised() {
        let cases: [(&str, &[&str]); 8] = [
            ("comment", &["#mc:11211", "// mc:11211"]),
            (
                "configuration",
                &["upstream app {", "}", "hash $uri consistent", "HOSTS=mc:11211", "HOSTS=\"mc:80,mc:81\""],
            ),
            (
                "line",
                &[
                    "127.0.0.1:23011:1 shard-a",
                    "10.0.0.1:80 down;",
                    "server web1 10.0.0.1:80 check",
                    "backend weight=2",
                    "- a",
                    "a # old",
                    "--SERVER=h:11211",
                    "10.0.0.1 11211",
                    "server app.example",
                    "/run/mc.sock:1 a",
                ],
            ),
            (
                "a list of servers; give each",
                &["mc1:11211,mc2:11211", "a,b,c", "a, b", "h1;h2;", "a:6379 b:6379", "[::1]:80,[::2]:80"],
            ),
            ("weight", &["10.0.0.1:11211:1", "mc:11211:100", "[::1]:11211:2", "mc:11211/?2", "tcp://h:6379?weight=2"]),
            ("comma", &["a:11211,", "10.0.0.1:80;", ",a"]),
            ("percent", &["dubbo%3A%2F%2F10.0.0.1%3A20880%2Fcom.acme.Service", "10.0.0.1%3a11211"]),
            ("quotes", &["\"a\"", "'a:1'", "[\"a\", \"b\"]", "[mc:11211]", "['a:80'", "[a:80", "b:80]"]),
        ];
        for (cause, ids) in cases {
            for id in ids {
                assert!(mistake_in(id).is_some_and(|mistake| mistake.contains(cause)), "{id}: {:?}", mistake_in(id));
            }
        }
    }

    #[test]
    fn ordinary_ids_raise_no_doubt() {
        for id in [
            "cache-a",
            "10.0.0.1:11211",
            "[::1]:80",
            "[::1]",
            "::1",
            "fe80::1%eth0",
            "2001:db8::80:1",
            "fd00::1:11211",
            "2001:db8:0:0:0:0:443:1",
            "::ffff:10.0.0.1",
            "aa:80:11:22:33:44",
            "unix:/run/a.sock",
            "http://10.0.0.1:8080",
            "mc.example/10.0.0.1:11211",
            "shard:1:2",
            "Node A",
            "server 1",
            "rack 4 slot 2",
            "cn=a,dc=example",
            "rabbit@h",
            "10.0.0.1:6379/2",
            "arn:aws:ec2:eu-west-1:123456789012:instance/i-1",
            "缓存-甲:11211",
            "100%",
            "Server A",
            "{eu}-1",
            "shard[1]",
            "10.0.0.1:6379#2",
            "dubbo://h:20880/Service?bind=10.0.0.1",
            "12:30:45",
        ] {
            assert_eq!(mistake_in(id), None, "{id}");
        }
    }
}
