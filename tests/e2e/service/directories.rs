//! Signing in through a real slapd and a real OIDC provider, and the service behind nginx.

use std::process::Stdio;

use linesman_sim::network::Vendor;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::process::Command;

use crate::changes::router::Bench;
use crate::support::browser::{Browser, ENTER};
use crate::support::servers::{Server, eventually, free_port};
use crate::support::service::{Reply, Service};
use crate::support::{Ran, TestSite, script};

const BASE: &str = "dc=example,dc=net";
const PASSWORD: &str = "correct horse battery";

struct Slapd {
    server: Server,
    certificate: String,
}

impl Slapd {
    async fn start() -> Self {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let (certificate, key) = (made.cert.pem(), made.signing_key.serialize_pem());
        // As Active Directory does, it lets a bind with a name and no password succeed.
        let settings = format!(
            "include /etc/ldap/schema/core.schema\nmodulepath /usr/lib/ldap\nmoduleload back_mdb\nallow bind_anon_dn\n\
             attributetype (1.2.840.113556.1.4.8 NAME 'userAccountControl' SYNTAX 1.3.6.1.4.1.1466.115.121.1.27)\n\
             TLSCertificateFile {{dir}}/cert.pem\nTLSCertificateKeyFile {{dir}}/key.pem\n\
             database mdb\nsuffix {BASE}\ndirectory {{dir}}\nrootdn cn=root,{BASE}\nrootpw root\n"
        );
        let files = [("slapd.conf", &*settings), ("cert.pem", &certificate), ("key.pem", &key)];
        let arguments = ["-d", "stats", "-f", "slapd.conf", "-h", "ldap://127.0.0.1:{port}"];
        let slapd = Self { server: Server::spawn("slapd", &files, &arguments).listening().await, certificate };
        let mut entries =
            format!("dn: {BASE}\nobjectClass: dcObject\nobjectClass: organization\no: x\ndc: example\n\n");
        for (name, uid) in [("lookup", "lookup"), ("A (NOC)", "ana"), ("B", "bo"), ("C", "cy")] {
            let classes = "objectClass: person\nobjectClass: extensibleObject";
            entries += &format!(
                "dn: cn={name},{BASE}\n{classes}\ncn: {name}\nsn: x\nuid: {uid}\nuserPassword: {PASSWORD}\n\n"
            );
        }
        for (group, members) in [("approvers", ["lookup", "A (NOC)"]), ("staff", ["A (NOC)", "B"])] {
            let members = members.map(|name| format!("member: cn={name},{BASE}\n")).concat();
            entries += &format!("dn: cn={group},{BASE}\nobjectClass: groupOfNames\ncn: {group}\n{members}\n");
        }
        slapd.edit(&entries).await;
        slapd
    }

    async fn edit(&self, ldif: &str) {
        let mut command = Command::new("ldapadd");
        command.args([
            "-x",
            "-H",
            &format!("ldap://127.0.0.1:{}", self.server.port),
            "-D",
            &format!("cn=root,{BASE}"),
            "-w",
            "root",
        ]);
        Ran::fed(command.stdout(Stdio::piped()).stderr(Stdio::piped()), ldif).await.expect(0);
    }

    async fn remove_ana_from(&self, group: &str) {
        self.edit(&format!("dn: cn={group},{BASE}\nchangetype: modify\ndelete: member\nmember: cn=A (NOC),{BASE}\n"))
            .await;
    }

    /// The first server that it names is down.
    fn settings(&self, site: &TestSite, grace: &str) -> String {
        site.write("ldap.pem", &self.certificate);
        site.write("ldap-password", PASSWORD);
        format!(
            "[[groups]]\nname = 'core'\ndevices = ['core-*']\n[sign_in]\nrecheck = '200ms'\ngrace = '{grace}'\n\
             [sign_in.ldap]\nservers = ['ldaps://127.0.0.1:1', 'ldap://127.0.0.1:{}']\nca_file = 'ldap.pem'\n\
             bind_dn = 'cn=lookup,{BASE}'\nbind_password = {{ file = 'ldap-password' }}\nbase = '{BASE}'\nname_attribute = 'uid'\n\
             roles = [{{ members_of = 'cn=gone,{BASE}', role = 'admin' }}, {{ members_of = 'CN=Approvers, {BASE}', role = 'approver' }}, \
             {{ members_of = 'cn=staff,{BASE}', role = 'viewer', groups = ['core'] }}]\n",
            self.server.port
        )
    }
}

async fn log_in(service: &Service, name: &str, password: &str) -> Reply {
    let request = service.request(Method::POST, "/api/v1/session", "").header("x-linesman-request", "1");
    Reply::to(request.json(&json!({"name": name, "password": password}))).await
}

async fn as_signed_in(service: &Service, login: &Reply, method: Method, path: &str) -> Reply {
    let cookie = login.headers["set-cookie"].to_str().unwrap().split(';').next().unwrap();
    let request = service.request(method, &format!("/api/v1{path}"), "").header("cookie", cookie);
    Reply::to(request.header("x-linesman-request", "1").json(&json!({}))).await
}

/// Null once the session has ended.
async fn role_becomes(service: &Service, login: &Reply, wanted: Value) {
    let role = async || as_signed_in(service, login, Method::GET, "/session").await.json()["role"].clone();
    eventually("the role changes", async || (role().await == wanted).then_some(())).await;
}

#[tokio::test]
#[ignore = "needs slapd"]
async fn ldap_groups_give_roles_and_take_them_away_and_an_approval_names_the_entry() {
    let (slapd, bench) = (Slapd::start().await, Bench::of(Vendor::Ios, "").await);
    bench.configure(&slapd.settings(&bench.site, "1h"));
    bench.propose(&[]).await;
    let service = bench.site.serve().await;
    for (name, password, status) in [
        ("ana", "wrong", 401),
        ("ana", "", 401),
        ("a*", PASSWORD, 401),
        ("x)(uid=ana", PASSWORD, 401),
        ("cy", PASSWORD, 403),
    ] {
        log_in(&service, name, password).await.expect(status);
    }
    let (ana, bo) =
        (log_in(&service, "ANA", PASSWORD).await.expect(200), log_in(&service, "bo", PASSWORD).await.expect(200));
    assert_eq!([&bo.json()["role"], &bo.json()["groups"]], [&json!("viewer"), &json!(["core"])]);
    let approval =
        as_signed_in(&service, &ana, Method::POST, "/changes/chg-1/approve").await.expect(200).json()["approvals"][0]
            .take();
    assert_eq!([&approval["approver"], &approval["directory_id"]], ["ldap:ana", &format!("cn=A (NOC),{BASE}")]);
    bench.change("apply", "chg-1").await.expect(0);
    assert!(slapd.server.output().contains("STARTTLS"));

    slapd.remove_ana_from("approvers").await;
    role_becomes(&service, &ana, json!("viewer")).await;
    as_signed_in(&service, &ana, Method::POST, "/changes/chg-1/approve").await.expect(403);
    slapd.remove_ana_from("staff").await;
    role_becomes(&service, &ana, Value::Null).await;
    slapd
        .edit(&format!("dn: cn=B,{BASE}\nchangetype: modify\nadd: userAccountControl\nuserAccountControl: 514\n"))
        .await;
    role_becomes(&service, &bo, Value::Null).await;
    let log = bench.site.run(&["evidence", "list", "--contains", "Now signed out", "--json"]).await;
    assert!(log.column("requester").contains(&"ldap:ana".to_owned()));
    assert!(bench.site.run(&["egress", "--json"]).await.expect(0).column("purpose").contains(&"LDAP".to_owned()));
}

#[tokio::test]
#[ignore = "needs slapd"]
async fn an_admin_of_the_directory_cannot_keep_the_role_through_a_token_or_a_local_user() {
    let (slapd, bench) = (Slapd::start().await, Bench::of(Vendor::Ios, "").await);
    bench.configure(&slapd.settings(&bench.site, "1h").replace("cn=gone", "cn=approvers"));
    let service = bench.site.serve().await;
    let ana = log_in(&service, "ana", PASSWORD).await.expect(200);
    let cookie = ana.headers["set-cookie"].to_str().unwrap().split(';').next().unwrap();
    for (path, body, status) in [
        ("tokens", json!({"name": "a", "role": "admin"}), 403),
        ("users", json!({"name": "b", "role": "approver", "password": "a long enough password"}), 403),
        ("tokens", json!({"name": "c", "role": "alerts"}), 200),
    ] {
        let request = service.request(Method::POST, &format!("/api/v1/{path}"), "").header("cookie", cookie);
        Reply::to(request.header("x-linesman-request", "1").json(&body)).await.expect(status);
    }
}

#[tokio::test]
#[ignore = "needs slapd"]
async fn a_directory_that_is_down_or_untrusted_keeps_no_local_admin_out_and_its_sessions_only_for_a_while() {
    let (mut slapd, site) =
        (Slapd::start().await, TestSite::unpinned("name,host,platform\ncore-a,capture:x,cisco_ios\n", ""));
    site.configure(&slapd.settings(&site, "1h"));
    Ran::fed(&mut site.command(&["user", "add", "rescue", "--role", "admin"]), PASSWORD).await.expect(0);
    let service = site.serve().await;
    let ana = log_in(&service, "ana", PASSWORD).await.expect(200);
    site.write("ldap.pem", rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap().cert.pem());
    log_in(&service, "ana", PASSWORD).await.expect(503);

    slapd.server.stop().await;
    for _ in 0..21 {
        log_in(&service, "ana", PASSWORD).await.expect(503);
    }
    let rescue = log_in(&service, "rescue", PASSWORD).await.expect(200);
    let overview = as_signed_in(&service, &rescue, Method::GET, "/overview").await.expect(200).text;
    assert!(overview.contains("LDAP did not answer: ldaps://127.0.0.1:1"), "{overview}");
    assert_eq!(as_signed_in(&service, &ana, Method::GET, "/session").await.json()["role"], "approver");
    site.configure(&slapd.settings(&site, "1s"));
    site.run(&["reload"]).await.expect(0);
    role_becomes(&service, &ana, Value::Null).await;
}

/// With nginx's own defaults, but for TLS and the caller's address.
async fn nginx(service_port: u16) -> Server {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let folders =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|it| format!("{it}_temp_path {{dir}};")).concat();
    let settings = format!(
        "daemon off; master_process off; pid {{dir}}/pid; events {{}} http {{ access_log off; {folders} server {{ \
         listen 127.0.0.1:{{port}} ssl; ssl_certificate {{dir}}/cert.pem; ssl_certificate_key {{dir}}/key.pem; location / {{ \
         proxy_pass http://127.0.0.1:{service_port}; proxy_bind 127.0.0.9; \
         proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for; }} }} }}"
    );
    let files =
        [("nginx.conf", &*settings), ("cert.pem", &made.cert.pem()), ("key.pem", &made.signing_key.serialize_pem())];
    Server::spawn("nginx", &files, &["-e", "stderr", "-c", "{dir}/nginx.conf"]).listening().await
}

#[tokio::test]
#[ignore = "needs Chromium, nginx and oidc-provider"]
async fn oidc_signs_in_behind_a_tls_proxy_and_the_role_follows_the_group() {
    for groups_in in ["user-info", "id-token"] {
        let (port, browser) = (free_port(), Browser::start().await);
        let proxy = nginx(port).await;
        let url = format!("https://127.0.0.1:{}", proxy.port);
        let (program, callback) = (script("oidc_provider.mjs"), format!("{url}/api/v1/session/oidc/callback"));
        let arguments = [program.to_str().unwrap(), "{port}", &callback, groups_in];
        let mut provider = Server::spawn("node", &[("groups.json", "{}")], &arguments).listening().await;
        let groups_file = provider.dir().join("groups.json");
        let set_groups = |groups: Value| {
            std::fs::write(groups_file.with_extension("new"), json!({"ana": groups}).to_string()).unwrap();
            std::fs::rename(groups_file.with_extension("new"), &groups_file).unwrap();
        };
        let settings = format!(
            "[service]\nurl = '{url}'\nproxies = ['127.0.0.9']\n[sign_in]\nrecheck = '300ms'\n[sign_in.oidc]\nissuer = '{}'\n\
             client_id = 'linesman'\nclient_secret = {{ file = 'client-secret' }}\n\
             roles = [{{ members_of = 'noc', role = 'admin' }}, {{ members_of = 'staff', role = 'viewer' }}]\n",
            provider.url()
        );
        let site = TestSite::unpinned("name,host,platform\n", &settings);
        site.write("client-secret", "a secret: with+odd/letters");
        let service = site.serve_with(site.command(&["serve", "--listen", &format!("127.0.0.1:{port}")])).await;

        browser.open(&format!("{url}/api/v1/session/oidc/callback?code=planted&state=planted")).await;
        browser.sees("That sign-in did not go through").await;
        browser.click("Use single sign-on").await;
        browser.type_in("person", &format!("ana{ENTER}")).await;
        browser.sees("You are in no group that has a role").await;
        browser.look("sign-in-refused").await;
        set_groups(json!(["staff", "noc"]));
        browser.script("location.hash = '/admin/directories'").await;
        browser.click("Use single sign-on").await;
        browser.sees(&format!("{} ana", provider.url())).await;
        browser.look_both_ways("directories").await;
        assert!(
            site.run(&["evidence", "list", "--contains", "Logged in from 127.0.0.1 ", "--json"])
                .await
                .stdout
                .contains("oidc:ana")
        );

        browser.go("/cases").await;
        browser.type_in("question", &format!("hello{ENTER}")).await;
        browser.sees("No cause was established").await;
        set_groups(json!(["staff"]));
        browser.becomes("document.querySelector('.me small')?.innerText", json!("viewer")).await;
        set_groups(json!([]));
        browser.sees("Your session has ended").await;

        provider.stop().await;
        browser.open(&format!("{url}/api/v1/session/oidc")).await;
        browser.sees("A local user can still sign in").await;
        browser.type_in("password", &format!("{}{ENTER}", site.token("operator").await)).await;
        browser.sees("What is failing").await;
        service.kill().await;
        browser.sees("Linesman does not answer").await;
    }
}

#[tokio::test]
async fn only_a_listed_proxy_is_believed_about_who_calls() {
    for (proxies, after_twenty) in [("[]", 429), ("['127.0.0.1']", 401)] {
        let site = TestSite::unpinned("name,host,platform\n", &format!("[service]\nproxies = {proxies}\n"));
        let (service, mut status) = (site.serve().await, 0);
        for number in 0..=20 {
            let request = service.request(Method::POST, "/api/v1/session", "").header("x-linesman-request", "1");
            let request = request.header("x-forwarded-for", format!("192.0.2.200, 192.0.2.{number}"));
            status = Reply::to(request.json(&json!({"name": format!("n{number}"), "token": "wrong"}))).await.status;
        }
        assert_eq!(status, after_twenty);
    }
}
