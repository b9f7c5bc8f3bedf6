//! Reading and writing files, with errors that name them.

use std::path::Path;
use std::{fs, io};

use super::temporary::Temporary;
use crate::error::{Error, Result, error};

/// Writes a file whole or not at all.
pub(crate) fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let dir = path.parent().unwrap_or(Path::new("."));
    fs::rename(&*Temporary::file(dir, "part", bytes)?, path)
}

pub(crate) fn read(path: impl AsRef<Path>) -> Result<Vec<u8>> {
    fs::read(&path).map_err(Error::io("read", &path))
}

/// Writes a file, and makes its folder if need be.
pub(crate) fn write(path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Result<()> {
    let path = path.as_ref();
    let dir = path.parent().map_or(Ok(()), fs::create_dir_all);
    dir.and_then(|()| write_atomically(path, bytes.as_ref()))
        .map_err(Error::io("write", path))
}

/// Paths go into cache entries and `cargo:` lines, which are text.
pub(crate) fn utf8(path: &Path) -> Result<&str> {
    path.to_str()
        .ok_or_else(|| error!(Config, "the path {path:?} is not valid Unicode; rename it"))
}

/// A file's name, size and time, which stand for the contents of a large tool.
pub(crate) fn stamp(path: &Path) -> String {
    let facts = fs::metadata(path)
        .ok()
        .map(|file| (file.len(), file.modified().ok()));
    format!(
        "{:?} {facts:?}",
        fs::canonicalize(path).as_deref().unwrap_or(path)
    )
}

/// Drops a byte order mark, and converts the UTF-16 that some Windows tools save.
pub(crate) fn decode(mut bytes: Vec<u8>) -> Vec<u8> {
    let unit: fn([u8; 2]) -> u16 = match bytes[..] {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        [0xef, 0xbb, 0xbf, ..] => return bytes.split_off(3),
        _ => return bytes,
    };
    let units: Vec<u16> = bytes[2..].as_chunks().0.iter().copied().map(unit).collect();
    String::from_utf16_lossy(&units).into_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn byte_order_marks_are_understood() {
        assert_eq!(decode(b"\xef\xbb\xbfab".to_vec()), b"ab");
        assert_eq!(decode(b"\xff\xfea\0\xe9\0".to_vec()), "aé".as_bytes());
        assert_eq!(decode(b"\xfe\xff\0a".to_vec()), b"a");
    }
}
