//! Runs the command, and talks to it.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

/// Only a test that is failing waits so long.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Run {
    pub code: i32,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

pub fn command(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_trace2pprof"));
    command.current_dir(folder).args(arguments.split_whitespace());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub fn run_with(folder: impl AsRef<Path>, arguments: &str, stdin: &[u8]) -> Run {
    let mut child = command(folder.as_ref(), arguments).spawn().unwrap();
    child.stdin.take().unwrap().write_all(stdin).unwrap();
    let output = child.wait_with_output().unwrap();
    Run {
        code: output.status.code().unwrap(),
        stdout: output.stdout,
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

pub fn run(folder: impl AsRef<Path>, arguments: &str) -> Run {
    run_with(folder, arguments, b"")
}

impl Run {
    pub fn text(&self) -> &str {
        std::str::from_utf8(&self.stdout).unwrap()
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.stdout).unwrap_or_else(|_| panic!("{}", self.stderr))
    }
}

/// The names in a folder, but for those of traces.
pub fn outputs(folder: impl AsRef<Path>) -> Vec<String> {
    let names = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.filter(|name| !name.ends_with(".out")).collect();
    names.sort();
    names
}

/// A process whose lines can be awaited, and that ends with the test.
pub struct Running {
    pub child: Child,
    lines: Receiver<String>,
}

impl Running {
    /// Its stdout and stderr make one list of lines.
    pub fn start(mut command: Command) -> Self {
        let (reader, writer) = std::io::pipe().unwrap();
        let child = command
            .stdin(Stdio::piped())
            .stdout(writer.try_clone().unwrap())
            .stderr(writer)
            .spawn()
            .unwrap();
        let (sender, lines) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            BufReader::new(reader)
                .lines()
                .try_for_each(|line| sender.send(line.unwrap_or_default()))
        });
        Self { child, lines }
    }

    /// The next line that has `words`.
    #[track_caller]
    pub fn line_with(&self, words: &str) -> String {
        let (since, mut passed) = (Instant::now(), Vec::new());
        while let Ok(line) = self.lines.recv_timeout(PATIENCE.saturating_sub(since.elapsed())) {
            if line.contains(words) {
                return line;
            }
            passed.push(line);
        }
        panic!("no line has {words:?}: {passed:#?}");
    }

    #[cfg(unix)]
    pub fn signal(&self, name: &str) {
        let script = format!("kill -{name} $0");
        assert!(
            Command::new("sh")
                .args(["-c", &script, &self.child.id().to_string()])
                .status()
                .unwrap()
                .success()
        );
    }

    /// How it ended, and the lines not yet taken.
    pub fn finish(mut self) -> (ExitStatus, Vec<String>) {
        wait_until(|| self.child.try_wait().unwrap().is_some());
        (self.child.wait().unwrap(), self.lines.iter().collect())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

#[track_caller]
pub fn wait_until(mut is_so: impl FnMut() -> bool) {
    let since = Instant::now();
    while !is_so() {
        assert!(since.elapsed() < PATIENCE, "it did not come to pass");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// The status and body of the answer to these bytes.
pub fn ask(address: &str, request: &str) -> (u16, Vec<u8>) {
    let (mut stream, mut answer) = (TcpStream::connect(address).unwrap(), Vec::new());
    stream.write_all(request.as_bytes()).unwrap();
    stream.read_to_end(&mut answer).unwrap();
    let body = answer.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap() + 4;
    (String::from_utf8_lossy(&answer[9..12]).parse().unwrap(), answer.split_off(body))
}

pub fn get(address: &str, path: &str) -> (u16, Vec<u8>) {
    ask(address, &format!("GET {path} HTTP/1.0\r\n\r\n"))
}

/// `--serve` on a free port, and its address.
pub fn serve(arguments: &str) -> (Running, String) {
    let server = Running::start(command(Path::new("."), &format!("{arguments} --serve 0")));
    let address = server
        .line_with("serving")
        .split(" at http://")
        .nth(1)
        .unwrap()
        .replace("/debug/pprof/", "");
    (server, address)
}
