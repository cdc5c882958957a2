//! Headless Chromium, through ChromeDriver's W3C WebDriver API.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::servers::{Server, eventually, within_patience};
use super::service::{Reply, Service, http};

const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";
pub const ENTER: &str = "\u{e007}";
pub const TAB: &str = "\u{e004}";
pub const ARROW_LEFT: &str = "\u{e012}";
pub const ESCAPE: &str = "\u{e00c}";

pub struct Browser {
    session: String,
    http: reqwest::Client,
    _driver: Server,
}

pub async fn signed_in(service: &Service, token: &str, page: &str) -> Browser {
    let browser = Browser::start().await;
    browser.open(&format!("{}/#{page}?token={token}", service.url)).await;
    browser.sees("Sign out").await;
    browser
}

impl Browser {
    pub async fn start() -> Self {
        let driver = Server::spawn("chromedriver", &[], &["--port={port}"]).ready("/status").await;
        // With a pipe, Chromium ends with its driver. No name resolves, so its own background requests go nowhere.
        let arguments = [
            "--headless=new",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--remote-debugging-pipe",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        let wanted = json!({"acceptInsecureCerts": true, "goog:chromeOptions": {"args": arguments}, "goog:loggingPrefs": {"browser": "ALL"}});
        let (http, url) = (http(), format!("{}/session", driver.url()));
        let made = Reply::to(http.post(&url).json(&json!({"capabilities": {"alwaysMatch": wanted}}))).await.expect(200);
        let browser = Self {
            session: format!("{url}/{}", made.json()["value"]["sessionId"].as_str().unwrap()),
            http,
            _driver: driver,
        };
        browser.resize(1280, 860).await;
        browser
    }

    async fn call(&self, path: &str, body: Value) -> Option<Value> {
        let reply = Reply::to(self.http.post(format!("{}/{path}", self.session)).json(&body)).await;
        (reply.status == 200).then(|| reply.json()["value"].take())
    }

    pub async fn resize(&self, width: u32, height: u32) {
        let size = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("goog/cdp/execute", json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": size}))
            .await
            .unwrap();
    }

    pub async fn open(&self, url: &str) {
        self.call("url", json!({"url": url})).await.unwrap();
    }

    /// Opens another tab, and goes on in it.
    pub async fn open_in_a_tab(&self, url: &str) {
        let tab = self.call("window/new", json!({"type": "tab"})).await.unwrap();
        self.call("window", json!({"handle": tab["handle"]})).await.unwrap();
        self.open(url).await;
    }

    pub async fn script(&self, script: &str) -> Value {
        self.call("execute/sync", json!({"script": script, "args": []})).await.unwrap_or_default()
    }

    /// Goes to a page of the console, and waits for it to be drawn.
    pub async fn go(&self, path: &str) {
        self.script(&format!("location.hash = {path:?}")).await;
        let shown = "return document.querySelector('main').dataset.path";
        eventually(path, async || (self.script(shown).await == path.split('?').next().unwrap()).then_some(())).await;
    }

    /// A page may be drawn again between finding an element and using it.
    async fn act(&self, xpath: &str, action: &str, body: Value) {
        let act = async || {
            let found = self.call("element", json!({"using": "xpath", "value": xpath})).await?;
            self.call(&format!("element/{}/{action}", found[ELEMENT].as_str()?), body.clone()).await
        };
        eventually(xpath, act).await;
    }

    /// The last button, link or fold with these words, which is a dialog's if one is open.
    pub async fn click(&self, words: &str) {
        self.act(
            &format!("(//*[self::button or self::a or self::summary][contains(., {words:?})])[last()]"),
            "click",
            json!({}),
        )
        .await;
    }

    pub async fn type_in(&self, name: &str, text: &str) {
        self.act(&format!("(//*[@name={name:?}])[last()]"), "value", json!({"text": text})).await;
    }

    /// On whatever has the keyboard.
    pub async fn press(&self, key: &str) {
        let keys = json!([{"type": "keyDown", "value": key}, {"type": "keyUp", "value": key}]);
        self.call("actions", json!({"actions": [{"type": "key", "id": "keys", "actions": keys}]})).await.unwrap();
    }

    pub async fn choose(&self, name: &str, value: &str) {
        self.act(&format!("(//select[@name={name:?}])[last()]/option[@value={value:?}]"), "click", json!({})).await;
    }

    /// Presses the mouse at a point of the window, moves it so far, and lets go.
    pub async fn drag(&self, (x, y): (u32, u32), (across, down): (i32, i32)) {
        let moves = json!([{"type": "pointerMove", "x": x, "y": y}, {"type": "pointerDown", "button": 0},
            {"type": "pointerMove", "origin": "pointer", "x": across, "y": down}, {"type": "pointerUp", "button": 0}]);
        self.call("actions", json!({"actions": [{"type": "pointer", "id": "mouse", "actions": moves}]})).await.unwrap();
    }

    pub async fn becomes(&self, expression: &str, wanted: Value) {
        let script = format!("return {expression}");
        eventually(expression, async || (self.script(&script).await == wanted).then_some(())).await;
    }

    pub async fn text(&self) -> String {
        self.script("return document.body.textContent").await.as_str().unwrap_or_default().to_owned()
    }

    /// Looks at the page on a desk in the light theme, and on a phone in the dark one.
    pub async fn look_both_ways(&self, name: &str) {
        for (form, width, theme) in [("phone", 390, "dark"), ("desk", 1280, "light")] {
            self.resize(width, 860).await;
            self.script(&format!("document.documentElement.dataset.theme = '{theme}'")).await;
            self.look(&format!("{name}-{form}")).await;
        }
    }

    pub async fn sees(&self, words: &str) {
        let shown =
            async || self.script("return document.body.innerText").await.as_str().unwrap_or_default().to_owned();
        if within_patience(async || shown().await.contains(words).then_some(())).await.is_none() {
            panic!("never saw {words:?} in:\n{}", shown().await);
        }
    }

    /// After a request that was meant to be refused.
    pub async fn forget_errors(&self) {
        self.call("se/log", json!({"type": "browser"})).await.unwrap();
    }

    /// Checks the page for errors and for spilling sideways. With LINESMAN_SCREENSHOTS, saves a picture in that folder.
    pub async fn look(&self, name: &str) {
        let log = self.call("se/log", json!({"type": "browser"})).await.unwrap();
        let is_fault = |entry: &&Value| {
            entry["level"] != "INFO" && !entry["message"].as_str().unwrap().contains("/api/v1/session")
        };
        assert_eq!(log.as_array().unwrap().iter().find(is_fault), None, "{name}");
        if let Some(folder) = std::env::var_os("LINESMAN_SCREENSHOTS") {
            let picture = Reply::to(self.http.get(format!("{}/screenshot", self.session))).await.json();
            let path = std::path::Path::new(&folder).join(format!("{name}.png"));
            std::fs::write(path, BASE64_STANDARD.decode(picture["value"].as_str().unwrap()).unwrap()).unwrap();
        }
        assert_eq!(
            self.script("return document.documentElement.scrollWidth > innerWidth").await,
            false,
            "{name} is too wide"
        );
    }
}
