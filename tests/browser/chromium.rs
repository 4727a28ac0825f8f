//! Drives headless Chromium through its DevTools protocol, over a pipe.

use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

const FLAGS: &str = "--headless --remote-debugging-pipe --disable-gpu --disable-quic --no-first-run \
    --disable-background-networking --disable-component-update --disable-sync";

pub struct Browser {
    process: Child,
    replies: BufReader<ChildStdout>,
    session: Value,
    /// What the page did of its own accord: requests, errors and dialogs.
    pub events: Vec<Value>,
    _profile: tempfile::TempDir,
}

impl Browser {
    pub fn open(page: &Path) -> Self {
        Self::open_in_window(page, 1280, 800)
    }

    pub fn open_in_window(page: &Path, width: u32, height: u32) -> Self {
        let profile = tempfile::tempdir().unwrap();
        let is_root = profile.path().metadata().unwrap().uid() == 0;
        let mut process = Command::new("sh")
            .args(["-c", r#"exec "${CHROMIUM:-chromium}" "$@" 3<&0 4>&1 >/dev/null 2>&1"#, "sh"])
            .args(FLAGS.split_whitespace().chain(is_root.then_some("--no-sandbox")))
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Self { process, replies, session: Value::Null, events: Vec::new(), _profile: profile };
        let target = browser.call("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        browser.session =
            browser.call("Target.attachToTarget", json!({ "targetId": target, "flatten": true }))["sessionId"].take();
        for domain in ["Page", "Runtime", "Network", "Log"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.resize(width, height);
        browser.call("Page.navigate", json!({ "url": format!("file://{}", page.display()) }));
        while browser.value("location.protocol + document.readyState") != "file:complete" {}
        browser
    }

    /// Waits until the expression is true, for what the page does after an event such as a reload.
    #[track_caller]
    pub fn wait_for(&mut self, expression: &str) {
        let holds = (0..500).any(|_| {
            std::thread::sleep(std::time::Duration::from_millis(20));
            self.call("Runtime.evaluate", json!({ "expression": expression }))["result"]["value"] == true
        });
        assert!(holds, "{expression}");
    }

    pub fn resize(&mut self, width: u32, height: u32) {
        let metrics = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", metrics);
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let mut request = json!({ "id": 1, "method": method, "params": params });
        if !self.session.is_null() {
            request["sessionId"] = self.session.clone();
        }
        let _ = write!(self.process.stdin.as_mut().unwrap(), "{request}\0");
        loop {
            let mut bytes = Vec::new();
            self.replies.read_until(0, &mut bytes).unwrap();
            assert!(bytes.pop().is_some(), "Chromium did not answer; install it, or set CHROMIUM to where it is");
            let mut message: Value = serde_json::from_slice(&bytes).unwrap();
            assert!(message["method"] != "Page.javascriptDialogOpening" && message["error"].is_null(), "{message}");
            if message["id"] == 1 {
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    #[track_caller]
    pub fn value(&mut self, expression: &str) -> Value {
        let mut reply = self.call("Runtime.evaluate", json!({ "expression": expression, "returnByValue": true }));
        assert!(reply["exceptionDetails"].is_null(), "{reply}");
        reply["result"]["value"].take()
    }

    /// The text of each element that matches.
    #[track_caller]
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let found = self.value(&format!("[...document.querySelectorAll({selector:?})].map(e => e.textContent.trim())"));
        serde_json::from_value(found).unwrap()
    }

    /// Whether both ends of the first line of the first match are on the screen, with nothing over them.
    #[track_caller]
    pub fn is_in_view(&mut self, selector: &str) -> bool {
        self.value(&format!(
            "{{ const it = document.querySelector({selector:?}), {{ left, right, top }} = it.getClientRects()[0];
              [[left + 2, top + 2], [right - 2, top + 14]].every(at => it.contains(document.elementFromPoint(...at))) }}"
        )) == true
    }

    /// Types each letter into the focused field.
    pub fn type_text(&mut self, text: &str) {
        for letter in text.chars() {
            self.call("Input.insertText", json!({ "text": letter }));
        }
    }

    pub fn press(&mut self, key: &str) {
        let code = match key {
            "Tab" => 9,
            "Enter" => 13,
            "Escape" => 27,
            "PageUp" => 33,
            "End" => 35,
            "ArrowLeft" => 37,
            "ArrowUp" => 38,
            "ArrowDown" => 40,
            _ => panic!("no code for the key {key}"),
        };
        let text = if key == "Enter" { "\r" } else { "" };
        for kind in ["keyDown", "keyUp"] {
            self.call(
                "Input.dispatchKeyEvent",
                json!({ "type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text }),
            );
        }
    }

    pub fn click(&mut self, selector: &str) {
        let area = self.value(&format!("document.querySelector({selector:?}).getBoundingClientRect().toJSON()"));
        let [x, y] = ["x", "y"].map(|axis| area[axis].as_f64().unwrap() + 5.0);
        for kind in ["mousePressed", "mouseReleased"] {
            self.call(
                "Input.dispatchMouseEvent",
                json!({ "type": kind, "x": x, "y": y, "button": "left", "clickCount": 1 }),
            );
        }
    }

    pub fn choose(&mut self, filter: &str, value: &str) {
        let control = format!("document.getElementById({filter:?})");
        self.value(&format!(
            "{control}.value = {value:?}; {control}.dispatchEvent(new Event('input', {{ bubbles: true }}))"
        ));
    }
}

impl Drop for Browser {
    /// Chromium exits when its pipe closes.
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        let _ = self.process.wait();
    }
}
