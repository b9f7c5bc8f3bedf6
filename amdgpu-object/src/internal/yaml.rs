//! Metadata as the YAML that `.amdgpu_metadata` takes.

use rmpv::Value;

use crate::error::{Result, bail};

/// The whole `.amdgpu_metadata` block that assembles into `document`.
pub fn metadata_directive(document: &Value) -> Result<String> {
    let mut text = String::from(".amdgpu_metadata\n---");
    write(&mut text, document, 0, false)?;
    Ok(text + "\n...\n.end_amdgpu_metadata\n")
}

/// Appends `value` after a key or a dash. A map in a list starts on the dash's line.
fn write(text: &mut String, value: &Value, indent: usize, after_dash: bool) -> Result<()> {
    let new_line = format!("\n{:indent$}", "");
    match value {
        Value::Map(entries) if entries.is_empty() => *text += " {}",
        Value::Map(entries) => {
            for (index, (key, value)) in entries.iter().enumerate() {
                *text += if after_dash && index == 0 {
                    " "
                } else {
                    &new_line
                };
                *text += &scalar(key)?;
                text.push(':');
                write(text, value, indent + 2, false)?;
            }
        }
        Value::Array(items) if items.iter().all(Value::is_number) => {
            let numbers = items.iter().map(scalar).collect::<Result<Vec<_>>>()?;
            *text += &format!(" [{}]", numbers.join(", "));
        }
        Value::Array(items) => {
            for item in items {
                *text += &new_line;
                text.push('-');
                write(text, item, indent + 2, true)?;
            }
        }
        _ => *text += &format!(" {}", scalar(value)?),
    }
    Ok(())
}

fn scalar(value: &Value) -> Result<String> {
    match (value, value.as_str()) {
        (Value::Boolean(_) | Value::Integer(_), _) => Ok(value.to_string()),
        (_, Some(text)) => Ok(string(text)),
        _ => bail!("expected text, an integer or a boolean in the metadata, found `{value}`"),
    }
}

fn string(text: &str) -> String {
    // LLVM reads these as booleans or numbers even in quotes. Only a tag keeps them text.
    const NOT_TEXT: [&str; 14] = [
        "y", "n", "yes", "no", "on", "off", "true", "false", "null", "inf", "infinity", "nan",
        ".inf", ".nan",
    ];
    let start = text.strip_prefix('.').unwrap_or(text);
    let is_word = start.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    let needs_tag = !is_word || NOT_TEXT.iter().any(|word| word.eq_ignore_ascii_case(text));
    let tag = if needs_tag { "!str " } else { "" };
    if is_word
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
    {
        return format!("{tag}{text}");
    }
    // The assembler looks for comments in these lines before the YAML reader sees them.
    let escape = |c: char| match c {
        '"' | '\\' | ';' | '/' | '#' | '\0'..' ' | '\x7f' => format!("\\x{:02x}", c as u32),
        _ => c.to_string(),
    };
    format!("{tag}\"{}\"", text.chars().map(escape).collect::<String>())
}
