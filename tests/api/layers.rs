//! No layer of the library imports one above it.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

fn files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.with_extension("rs")],
    }
}

fn is_name(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// The first name of each path that starts at the crate's root, outside comments.
fn roots(source: &str) -> Vec<String> {
    let code: String = source.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let of_path = |path: &str| -> Vec<String> {
        let items =
            path.strip_prefix('{').map_or(vec![path], |list| list[..list.find(';').unwrap()].split(',').collect());
        items.into_iter().map(|item| item.trim().chars().take_while(|&c| is_name(c)).collect()).collect()
    };
    code.split("crate::").skip(1).flat_map(of_path).filter(|name| !name.is_empty()).collect()
}

#[test]
fn imports_run_downward() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let root = fs::read_to_string(src.join("lib.rs")).unwrap();
    let declared = root.lines().filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';'));
    let layers: Vec<&str> = declared.filter(|&name| name != "tests").collect();
    assert_eq!((layers.first(), layers.last()), (Some(&"error"), Some(&"regression")));
    // A name that the root exports belongs to the layer that it comes from.
    let mut heights: HashMap<&str, usize> = layers.iter().copied().zip(0..).collect();
    for export in root.split("\npub use ").skip(1) {
        let mut names = export[..export.find(';').unwrap()].split(|c| !is_name(c));
        if let Some(&height) = heights.get(names.next().unwrap()) {
            heights.extend(names.filter(|name| name.starts_with(char::is_uppercase)).map(|name| (name, height)));
        }
    }
    let mut seen = 0;
    for (height, layer) in layers.iter().enumerate() {
        for file in files(&src.join(layer)) {
            for name in roots(&fs::read_to_string(&file).unwrap()) {
                let Some(&theirs) = heights.get(name.as_str()) else { continue };
                assert!(theirs <= height, "{} imports {name}, from {}", file.display(), layers[theirs]);
                seen += 1;
            }
        }
    }
    assert!(seen > 300, "only {seen} imports were found");
}
