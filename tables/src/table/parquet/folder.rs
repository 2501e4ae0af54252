//! Finds the parts in a folder, and the values that folders named `key=value` give their rows.

use std::io::{self, Read};
use std::path::Path;

use super::part::{Keys, Location};
use crate::table::tidy;

const MOST_DEPTH: usize = 32;

#[derive(Default)]
pub struct Found {
    /// In natural order, so that part-2 comes before part-10.
    pub parts: Vec<Location>,
    pub skipped: Vec<String>,
}

fn starts_as_parquet(path: &Path) -> io::Result<bool> {
    let mut start = Vec::new();
    std::fs::File::open(path)?.take(4).read_to_end(&mut start)?;
    Ok(start == super::MAGIC)
}

pub fn parts(folder: &Path) -> io::Result<Found> {
    let mut found = Found::default();
    // The folder may be one partition of such a table, or its folder of data.
    let whole = folder.canonicalize()?;
    let is_inner =
        |path: &&Path| path.file_name().is_some_and(|name| name == "data" || name.to_string_lossy().contains('='));
    whole.ancestors().take_while(is_inner).filter_map(Path::parent).try_for_each(check_has_no_log)?;
    visit(folder, &Vec::new(), 0, &mut found)?;
    Ok(found)
}

/// Such a table keeps the files of rows that have been replaced or deleted, and only its log says which those are.
fn check_has_no_log(folder: &Path) -> io::Result<()> {
    let is_iceberg = |entry: std::fs::DirEntry| entry.file_name().to_string_lossy().contains(".metadata.json");
    let format = match () {
        _ if folder.join("_delta_log").is_dir() => "Delta Lake",
        _ if folder.join(".hoodie").is_dir() => "Hudi",
        _ if std::fs::read_dir(folder.join("metadata")).is_ok_and(|entries| entries.flatten().any(is_iceberg)) => {
            "Iceberg"
        }
        _ => return Ok(()),
    };
    Err(io::Error::other(format!(
        "{} is a table in {format}'s format, whose files also hold replaced and deleted rows: read it with Polars or \
         DuckDB, and fit that frame or save it as plain Parquet",
        folder.display()
    )))
}

fn visit(folder: &Path, keys: &Keys, depth: usize, found: &mut Found) -> io::Result<()> {
    if depth > MOST_DEPTH {
        return Err(io::Error::other(format!("its folders are nested more than {MOST_DEPTH} deep")));
    }
    check_has_no_log(folder)?;
    let named = |entry: std::fs::DirEntry| (entry.file_name().to_string_lossy().into_owned(), entry.path());
    let mut entries = std::fs::read_dir(folder)?.map(|entry| entry.map(named)).collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_cached_key(|(name, _)| (natural(name), name.clone()));
    // Writers keep their own notes in hidden files, such as _SUCCESS.
    for (name, path) in entries.into_iter().filter(|(name, _)| !name.starts_with(['.', '_']) || name.contains('=')) {
        if path.is_dir() {
            let key = name.split_once('=').map(|(key, value)| {
                let is_null = ["__HIVE_DEFAULT_PARTITION__", "NULL", ""].contains(&value);
                (unescaped(key), (!is_null).then(|| unescaped(value)))
            });
            visit(&path, &keys.iter().cloned().chain(key).collect(), depth + 1, found)?;
        } else if name.to_lowercase().contains(".parq") || starts_as_parquet(&path)? {
            found.parts.push(Location::Closed(path, keys.clone()));
        } else {
            found.skipped.push(name);
        }
    }
    Ok(())
}

/// Each run of digits is keyed by its length first.
fn natural(name: &str) -> Vec<(usize, Vec<u8>)> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { 0 }, run.to_vec())).collect()
}

fn unescaped(text: &str) -> String {
    tidy(percent_encoding::percent_decode_str(text).decode_utf8_lossy()).into_owned()
}
