//! Compile-fail tests, which pin each error's token and wording but not rustc's layout.

use serde_json::Value;

use crate::Consumer;

/// An error or warning of the compiler, at its place in the consumer's own source.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    /// The line, from 1.
    pub line: usize,
    /// The source text that it points at.
    pub token: String,
    /// All of it, as a user sees it.
    pub rendered: String,
}

impl Consumer {
    /// The errors and warnings of `cargo` with these arguments.
    pub fn diagnostics(&self, args: &str) -> Vec<Diagnostic> {
        let output = self
            .cargo(args)
            .arg("--message-format=json")
            .output()
            .expect("cargo starts");
        let records = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
        let found: Vec<_> = records
            .filter_map(|record| diagnostic(&record.ok()?["message"]))
            .collect();
        let log = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.success() || !found.is_empty(),
            "cargo {args} failed:\n{log}"
        );
        found
    }

    /// Checks `source` as `src/main.rs`. It must raise exactly the diagnostics that its comments
    /// announce, each on the nearest line of code above it:
    ///
    /// ```text
    /// //~ the token pointed at | a part of the message | another part
    /// ```
    #[track_caller]
    pub fn assert_diagnostics(&self, source: &str) {
        let mut found = self.file("src/main.rs", source).diagnostics("check");
        let mut missing = String::new();
        let mut code_line = 0;
        for (index, line) in source.lines().enumerate() {
            let Some(expected) = line.trim().strip_prefix("//~") else {
                code_line = index + 1;
                continue;
            };
            let parts: Vec<_> = expected.split(" | ").map(str::trim).collect();
            let position = found.iter().position(|diagnostic| {
                // The quoted source must not satisfy an expectation.
                let says = |part: &&str| {
                    diagnostic
                        .rendered
                        .lines()
                        .any(|line| !line.contains("//~") && line.contains(part))
                };
                diagnostic.line == code_line
                    && diagnostic.token == parts[0]
                    && parts[1..].iter().all(says)
            });
            match position {
                Some(position) => drop(found.remove(position)),
                None => missing += &format!("missing on line {code_line}:{expected}\n"),
            }
        }
        let unexpected = found.iter().map(
            |Diagnostic {
                 line,
                 token,
                 rendered,
             }| { format!("unexpected on line {line}, at `{token}`:\n{rendered}\n") },
        );
        missing.extend(unexpected);
        assert!(missing.is_empty(), "{missing}");
    }
}

fn diagnostic(message: &Value) -> Option<Diagnostic> {
    let mut span = message["spans"]
        .as_array()?
        .iter()
        .find(|span| span["is_primary"] == true)?;
    while std::path::Path::new(span["file_name"].as_str()?).is_absolute()
        && !span["expansion"].is_null()
    {
        span = &span["expansion"]["span"];
    }
    let text = &span["text"][0];
    let [start, end] =
        ["highlight_start", "highlight_end"].map(|key| text[key].as_u64().unwrap_or(1) as usize);
    Some(Diagnostic {
        line: span["line_start"].as_u64()? as usize,
        token: text["text"]
            .as_str()
            .unwrap_or_default()
            .chars()
            .take(end - 1)
            .skip(start - 1)
            .collect(),
        rendered: message["rendered"].as_str()?.to_owned(),
    })
}
