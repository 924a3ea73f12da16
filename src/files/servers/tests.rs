use super::*;

/// Each server as its id, then whatever else it has.
fn read(text: &str) -> Vec<String> {
    let shown = |server: Server| {
        let (weight, is_down) = (server.weight(), server.is_down());
        let (id, zone) = (Some(server.id().to_owned()), server.fields.zone);
        let address = server.name.map(|_| server.address);
        let rest = [(weight != 1.0).then(|| format!("x{weight}")), is_down.then(|| "down".to_owned()), zone];
        Vec::from_iter([id, address].into_iter().chain(rest).flatten()).join(" ")
    };
    parse(text).unwrap_or_else(|error| panic!("{text}: {error:#}")).into_iter().map(shown).collect()
}

#[test]
fn every_way_to_write_a_list_gives_the_same_servers() {
    for text in [
        "mc1:11211\nmc2:11211",
        "# caches\r\n\r\n  mc1:11211  # old\r\n#mc9:11211\r\n// mc8:11211\r\nmc2:11211\r\n",
        "mc1:11211\rmc2:11211\r",
        "mc1:11211, mc2:11211,",
        "mc1:11211 mc2:11211",
        "mc1:11211;mc2:11211",
        "\"mc1:11211\",\n'mc2:11211'",
        "mc1 11211\nmc2\t11211",
        "mc1,11211\n,\nmc2,11211",
        "Host\nmc1:11211\nmc2:11211",
        "port;host\n11211;mc1\n11211;mc2",
        "export CACHE_SERVERS=\"mc1:11211,mc2:11211\"",
        "server mc1:11211;\nserver mc2:11211 max_fails=3;",
        "server mc1:11211; server mc2:11211 resolve;",
        "['mc1:11211', \"mc2:11211\"]",
        "[mc1:11211, mc2:11211]",
        "servers:\n  - mc1:11211:1\n  - mc2:11211:1",
        "---\nname: r\nnodes: [{id: mc1:11211}, mc2:11211]",
    ] {
        assert_eq!(read(text), ["mc1:11211", "mc2:11211"], "{text}");
    }
}

#[test]
fn weights_names_and_states_are_read() {
    for (text, server) in [
        ("h:11211:2", "h:11211 x2"),
        ("h:11211\t600", "h:11211 x600"),
        ("h:11211,2", "h:11211 x2"),
        ("h 11211 2", "h:11211 x2"),
        ("10.0.0.1 80 weight=2", "10.0.0.1:80 x2"),
        ("10.0.0.1 0.5 down", "10.0.0.1 x0.5 down"),
        ("fd00::1 11211", "[fd00::1]:11211"),
        ("[::1]:80:2 a", "a [::1]:80 x2"),
        ("a 10.0.0.1:80", "a 10.0.0.1:80"),
        ("- /run/mc.sock:2 a", "a /run/mc.sock x2"),
        ("server h:80 weight=2 down;", "h:80 x2 down"),
        ("server pages.example", "pages.example"),
        ("server a h:80 check inter 2s weight 3 disabled", "a h:80 x3 down"),
        ("name,weight,address,zone\na,2,h:80,east", "a h:80 x2 east"),
    ] {
        assert_eq!(read(text), [server], "{text}");
    }
}

#[test]
fn ids_stay_as_typed() {
    assert_eq!(read("0,1, 2\n007"), ["0", "1", "2", "007"]);
    assert_eq!(read("host\nnode"), ["host", "node"]);
    assert_eq!(read("- rack 4\n- 1.10\n- id: a,b"), ["rack 4", "1.10", "a,b"]);
    for id in ["2001:db8::80:1", "tcp://h:6379?db=1", "http://[::1]:80/", "/run/mc.sock:0", "h:6379#2", "缓存-甲"] {
        assert_eq!(read(id), [id]);
    }
    for nothing in ["", "# a\n", "[]", "null"] {
        assert!(read(nothing).is_empty());
    }
}

#[test]
fn what_is_unclear_is_refused() {
    for (text, cause) in [
        ("a:1\n10.0.0.1 100", "line 2: 100 could be a port or a weight"),
        ("upstream pages {\nserver a:80;\n}", "line 1: \"upstream pages {\" is not clearly a server"),
        ("a:1\nhash $uri consistent", "line 2"),
        ("a:1\n}", "line 2"),
        ("rack 4", "not clearly"),
        ("shard-a=10.0.0.1:6379", "not clearly"),
        ("A=a:1\nB=b:1", "not clearly"),
        ("a:1]", "not clearly"),
        ("a,10.0.0.1:80", "or the name of one"),
        ("Production\na:1\nb:1", "looks like a heading"),
        ("host,owner\na.example,me", "\"owner\" looks like a heading"),
        ("host,port,weight\na,80,1\nTotal,,1", "line 3: \"Total\" looks like a title or a total"),
        ("h:80:2 3", "more than one weight"),
        ("h 70000", "not a port"),
        ("server a:80 weight=NaN;", "not a number"),
        ("server a:80 backup;", "backup"),
        ("a:1\na:1", "twice"),
        ("- a\n- {id: ", "one list"),
        ("- {address: a}", "no `id`"),
    ] {
        let error = format!("{:#}", parse(text).unwrap_err());
        assert!(error.contains(cause), "{text}: {error}");
    }
}
