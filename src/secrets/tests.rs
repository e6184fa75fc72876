use super::*;

/// The tests put their made-up secrets together at run time, so that no scanner takes them for real.
fn made_up(prefix: &str, length: usize) -> String {
    prefix.chars().chain("q7Zk2Vw9Rb4Tn6".chars().cycle().take(length)).collect()
}

fn of_variable(name: &str, value: &str) -> Secrets {
    Secrets::from_variables([(name.to_owned(), value.to_owned())])
}

fn values_in(file_name: &str, contents: impl AsRef<[u8]>) -> BTreeSet<String> {
    forms::in_file(Path::new(file_name), contents.as_ref()).into_iter().map(|secret| secret.value).collect()
}

#[test]
fn a_secret_that_colours_have_split_is_masked() {
    let secrets = of_variable("API_KEY", "sk-live-4f9a8b7c");
    assert_eq!(secrets.mask("KEY=\x1b[01;31m\x1b[Ksk-\x1b[m\x1b[Klive-4f9a8b7c\n"), "KEY=[secret]\n");
}

#[test]
fn a_secret_is_masked_as_json_spells_it() {
    assert_eq!(of_variable("DB_PASSWORD", "p\"ss-w0rd!x").mask(r#"{"text":"p\"ss-w0rd!x"}"#), r#"{"text":"[secret]"}"#);
}

#[test]
fn a_secret_is_found_in_each_form_of_file() {
    let secret = made_up("", 20);
    for (file_name, form) in [
        (".env", "API_KEY=VALUE # ours\n"),
        (".env", "A=1\nexport DB_PASSWORD='VALUE'\n"),
        (".env", "# OLD_TOKEN=VALUE\n"),
        (".env", "DATABASE_URL=postgres://app:VALUE@db/app\n"),
        (".env", "DB=Server=db;Password=VALUE;Pooling=true\n"),
        (".npmrc", "//localhost:4873/:_authToken=VALUE\n"),
        (".yarnrc", "\"//registry.example.com/:_authToken\" \"VALUE\"\n"),
        ("a.json", r#"{"user":"u","nested":{"apiKey":"VALUE"}}"#),
        ("a.json", "// A comment\n{\"user\":\"u\",\"apiKey\":\"VALUE\",}"),
        ("auth.json", r#"{"tokens": {"example.com": "VALUE"}}"#),
        ("a.yml", "db: {user: u, password: VALUE}\n"),
        ("a.yml", "a: 1\n---\ntoken: >-\n  VALUE\n"),
        ("a.yml", "env:\n  - name: API_KEY\n    value: VALUE\n"),
        ("a.toml", "[registry]\ntokens = [\n  'VALUE',\n]\n"),
        ("credentials", "[default]\naws_secret_access_key = VALUE ; ours\n"),
        (".netrc", "machine example.com\n  login u\n  password VALUE\n"),
        (".git-credentials", "https://u:VALUE@example.com\n"),
        (".pgpass", "db:5432:app:u:VALUE\n"),
        ("settings.xml", "<server><password>VALUE</password></server>"),
        ("master.key", "VALUE\n"),
        ("id", "-----BEGIN KIND-----\nVALUE\n-----END KIND-----\n"),
    ] {
        let text = form.replace("VALUE", &secret).replace("KIND", "PRIVATE KEY");
        let from_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let wide: Vec<u8> = from_windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for contents in [text.into_bytes(), from_windows.into_bytes(), wide] {
            assert!(values_in(file_name, &contents).contains(&secret), "{form}");
            let masked = of_variable("TOKEN", &secret).mask_bytes(&contents);
            assert_ne!(masked, contents, "{form}");
        }
    }
}

#[test]
fn a_secret_may_begin_with_any_character() {
    for first in ["/", "//", "./", "~/", "$", "#", "-----", "[", "{", "<", "%", "!", "*", "=", "é", "xxxx", "http"] {
        let secret = made_up(first, 20);
        assert!(values_in(".env", format!("A=1\nSECRET_KEY={secret}\n")).contains(&secret), "{first}");
    }
}

#[test]
fn ordinary_values_and_comments_are_no_secrets() {
    let file = "# API key: get yours from the dashboard at example.com\nTOKEN= # see the wiki, page 12\n\
        TOKEN_TTL=86400000\nSECRET_MODE=development\nSHORT_KEY=a1b2\nSIGNING_KEY=/srv2/keys/app.pem\n\
        BUILD=4f9a8b7c1234\nAUTH_URL=http://auth:8080/realms/main\nAUTH_PROXY=localhost:8080\n\
        NPM_AUTH=registry.eu-west-1.example.com\nregistry=https://registry.example.com/\nAPI_KEY=<your key here>\n\
        //registry.example.com/:_authToken=${NPM_TOKEN}\nDB=postgres://postgres:postgres@localhost/app\n";
    assert_eq!(values_in(".env", file), BTreeSet::<String>::new());
}

#[test]
fn a_name_counts_by_its_words() {
    for (name, value, is_secret) in [
        ("DB_PASS", "$Kx9fj2Lq0z!", true),
        ("PGPASSWORD", "Tr0ub4dor horse 9x", true),
        ("AUTHORIZATION", "Bearer eyJhbGciOi1", true),
        ("SLACK_WEBHOOK_URL", "https://hooks.example.com/T0/Xk29", true),
        ("TOKEN_URL", "https://example.com/oauth2", false),
        ("TOKENIZER", "cl100k_base", false),
        ("AUTH_HOST", "localhost:8080", false),
        ("AUTH", "oauth2_pkce", false),
        ("CACHE_KEY", "itsdangerous_v2", false),
        ("AUTH", "k3j9x_2mq8z", true),
        ("AUTH_TOKEN", "oauth2_pkce", true),
        ("API_KEY", "itsdangerous_v2", true),
        ("SECRET_CACHE_KEY", "itsdangerous_v2", true),
        ("API_KEY", "${OTHER_KEY1}", false),
    ] {
        assert_eq!(of_variable(name, value).mask(value).contains(MASK), is_secret, "{name}");
    }
}

#[test]
fn a_token_is_known_by_its_shape_and_a_stand_in_is_not() {
    let secrets = of_variable("A", "1");
    for token in [made_up("ghp_", 36), made_up("sk-ant-", 90), made_up("AKIA", 16).to_uppercase()] {
        assert_eq!(secrets.mask(&format!("a\\n{token} b")), "a\\n[secret] b");
    }
    let stand_ins = [format!("ghp_{}", "0".repeat(36)), made_up("ghp_EXAMPLE", 29), made_up("ghp_", 10)];
    for text in stand_ins.into_iter().chain([made_up("task-ant-", 90), made_up("AKIA", 16)]) {
        assert_eq!(secrets.mask(&text), text);
    }
}

#[test]
fn a_token_is_masked_whole_and_the_full_stop_after_it_stays() {
    let tokens = [
        made_up("ghs_", 36),
        [made_up("ghs_12345_", 36), made_up("-", 380), made_up("_", 86)].join("."),
        made_up("glpat-", 20),
        made_up("glpat-", 36) + ".01.0z1a2b3c4",
        [made_up("SG.", 22), made_up("", 43)].join("."),
        made_up("hvs.", 24),
        made_up("hvr.", 24),
        made_up("hvb.", 140),
    ];
    for token in tokens {
        assert_eq!(Secrets::default().mask(&format!("Use {token}.")), "Use [secret].", "{token}");
    }
}

#[test]
fn a_name_that_begins_like_a_token_is_not_masked() {
    for name in ["ghs_pop_e2020_globe_r2023a_54009_100_v1_0.tif", "hvs.count_of_hosts_with_ipv6_routes"] {
        assert_eq!(Secrets::default().mask(name), name);
    }
}

#[test]
fn a_secret_is_masked_wherever_a_stream_is_cut() {
    let secrets = of_variable("TOKEN", "sk-sk-12345678");
    let text = format!("sk-sk-sk-12345678 {} sk-\n", made_up("ghp_", 50)).into_bytes();
    for cut in 0..text.len() {
        let mut held = Vec::new();
        let masked = [&text[..cut], &text[cut..]].map(|piece| secrets.mask_stream(&mut held, piece)).concat();
        assert_eq!(masked, b"sk-[secret] [secret] sk-\n");
        assert!(held.is_empty());
    }
}

#[test]
fn a_placeholder_is_found_under_the_name_of_its_secret() {
    let secret = made_up("", 20);
    let text = format!("a{secret}b").into_bytes();
    let saved = with_placeholders(&text, &of_variable("_authToken", &secret).occurrences_in(&text), "0123abcd4567");

    let unaware = of_variable("A", "1");
    assert_eq!(unaware.mask_bytes(&saved), b"a[secret]b");
    assert_eq!(unaware.occurrences_in(&saved)[0].name, "authToken");
}
