//! Runs the real program in a folder of its own.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant, SystemTime};

use serde_json::{Value, json};
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Project {
    folder: TempDir,
    counter: AtomicU64,
}

impl Project {
    pub fn new() -> Self {
        let project = Self { folder: TempDir::new().unwrap(), counter: AtomicU64::new(0) };
        fs::create_dir(project.path("in")).unwrap();
        project
    }

    /// Sums `n` by `key` over the files of `in`. `changes` replace fields of the spec.
    pub fn with(changes: Value) -> Self {
        let project = Self::new();
        project.define(changes);
        project
    }

    pub fn define(&self, changes: Value) {
        let mut spec = json!({
            "sources": [file_source(json!({}))],
            "sql": "SELECT key, sum(n) AS total FROM events GROUP BY key",
            "sink": {"format": "console", "outputMode": "update"},
            "trigger": {"availableNow": {}},
            "checkpoint": {"location": "checkpoint"},
        });
        changes.as_object().unwrap().iter().for_each(|(field, value)| spec[field] = value.clone());
        let manifest = json!({"apiVersion": "rillway.dev/v1alpha1", "kind": "StreamingQuery", "metadata": {"name": "totals"}, "spec": spec});
        fs::write(self.path("query.yaml"), manifest.to_string()).unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Adds a file to `in`, whole and newer than those before it.
    pub fn add(&self, rows: &[Value]) {
        let number = self.counter.fetch_add(1, Ordering::Relaxed);
        let mut file = File::create(self.path("staged")).unwrap();
        file.write_all(rows.iter().map(|row| format!("{row}\n")).collect::<String>().as_bytes()).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000 + number)).unwrap();
        fs::rename(self.path("staged"), self.path(&format!("in/{number:04}.json"))).unwrap();
    }

    pub fn spawn_with(&self, args: &[&str], variables: &[(&str, &str)]) -> Process {
        let number = self.counter.fetch_add(1, Ordering::Relaxed);
        let [stdout, stderr] = ["out", "err"].map(|stream| self.path(&format!("{number}.{stream}")));
        let mut command = Command::new(env!("CARGO_BIN_EXE_rillway"));
        command
            .args(args)
            .current_dir(self.folder.path())
            .env("RILLWAY_TOKEN", "test-token")
            .env("TMPDIR", self.folder.path())
            .envs(variables.iter().copied());
        let child = command
            .stdin(Stdio::null())
            .stdout(File::create(&stdout).unwrap())
            .stderr(File::create(&stderr).unwrap())
            .spawn()
            .unwrap();
        Process { child, stdout, stderr }
    }

    pub fn spawn(&self, args: &[&str]) -> Process {
        self.spawn_with(args, &[])
    }

    pub fn start(&self) -> Process {
        self.spawn(&[
            "run",
            "query.yaml",
            "--output",
            "json",
            "--progress",
            "progress.jsonl",
            "--listen",
            "127.0.0.1:0",
        ])
    }

    /// Runs to the end, and expects this exit status.
    #[track_caller]
    pub fn run(&self, status: i32) -> Process {
        self.start().ends_with(status)
    }

    pub fn progress(&self) -> Vec<Value> {
        json_lines(&self.path("progress.jsonl"))
    }

    /// Every object of the checkpoint, by its path from there.
    pub fn checkpoint(&self) -> BTreeMap<String, Vec<u8>> {
        fn walk(root: &Path, folder: &Path, objects: &mut BTreeMap<String, Vec<u8>>) {
            for path in fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()) {
                if path.is_dir() {
                    walk(root, &path, objects);
                } else if let Ok(bytes) = fs::read(&path) {
                    objects.insert(path.strip_prefix(root).unwrap().display().to_string(), bytes);
                }
            }
        }
        let mut objects = BTreeMap::new();
        walk(&self.path("checkpoint"), &self.path("checkpoint"), &mut objects);
        objects
    }
}

pub fn file_source(mut options: Value) -> Value {
    options["path"] = "in".into();
    json!({"name": "events", "format": "json", "schema": "key STRING, n BIGINT, ts TIMESTAMP", "options": options})
}

pub fn watermarked(mut source: Value) -> Value {
    source["watermark"] = json!({"column": "ts", "delay": "10 seconds"});
    source
}

pub fn event(key: &str, n: i64) -> Value {
    json!({"key": key, "n": n})
}

pub struct Process {
    child: Child,
    stdout: PathBuf,
    stderr: PathBuf,
}

impl Process {
    pub fn output(&self) -> String {
        fs::read_to_string(&self.stdout).unwrap()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.stderr).unwrap()
    }

    pub fn batches(&self) -> Vec<Value> {
        json_lines(&self.stdout)
    }

    pub fn rows(&self) -> Vec<Value> {
        self.batches().iter().flat_map(|batch| batch["rows"].as_array().unwrap().clone()).collect()
    }

    /// The last `total` of each `key`.
    pub fn totals(&self) -> Value {
        self.rows()
            .iter()
            .map(|row| (row["key"].as_str().unwrap().to_owned(), row["total"].clone()))
            .collect()
    }

    #[track_caller]
    pub fn wait_for<T>(&self, what: &str, mut look: impl FnMut(&Self) -> Option<T>) -> T {
        let started = Instant::now();
        loop {
            match look(self) {
                Some(found) => return found,
                None => assert!(
                    started.elapsed() < PATIENCE,
                    "no {what}. The log:\n{}\nThe rows: {:?}",
                    self.log(),
                    self.rows()
                ),
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    #[track_caller]
    pub fn wait_for_totals(&self, totals: Value) {
        self.wait_for(&format!("totals of {totals}"), |process| (process.totals() == totals).then_some(()));
    }

    /// The rest of the first line of the log that holds `text`.
    #[track_caller]
    pub fn wait_for_log(&self, text: &str) -> String {
        self.wait_for(text, |process| Some(process.log().split_once(text)?.1.split_once('\n')?.0.to_owned()))
    }

    /// The status code and the body.
    pub fn get(&self, route: &str) -> (u16, String) {
        self.request(&format!("GET {route} HTTP/1.0\r\n\r\n"))
    }

    pub fn request(&self, request: &str) -> (u16, String) {
        let mut stream = std::net::TcpStream::connect(self.wait_for_log("the API are at http://")).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.to_owned())
    }

    #[track_caller]
    pub fn wait_for_status(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        self.wait_for(what, |process| {
            Some(serde_json::from_str(&process.get("/v1/status").1).unwrap()).filter(&holds)
        })
    }

    #[track_caller]
    pub fn wait_for_phase(&self, phase: &str) -> Value {
        self.wait_for_status(phase, |status| status["phase"] == phase)
    }

    pub fn signal(&self, name: &str) {
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -{name} {}", self.child.id())])
                .status()
                .unwrap()
                .success()
        );
    }

    #[track_caller]
    pub fn stop(self) -> Self {
        self.signal("TERM");
        self.ends_with(0)
    }

    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    #[track_caller]
    pub fn ends_with(mut self, status: i32) -> Self {
        let started = Instant::now();
        while self.child.try_wait().unwrap().is_none() {
            assert!(started.elapsed() < PATIENCE, "it did not end. The log:\n{}", self.log());
            std::thread::sleep(Duration::from_millis(5));
        }
        assert_eq!(self.child.wait().unwrap().code(), Some(status), "{}", self.log());
        self
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Leaves out a last line that is still being written.
fn json_lines(path: &Path) -> Vec<Value> {
    let text = fs::read_to_string(path).unwrap_or_default();
    text.split_inclusive('\n')
        .filter(|line| line.ends_with('\n'))
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}
