//! Makes one module of several units of PTX.

use std::collections::{HashMap, HashSet};

use crate::error::{Error, Result, within_limit};
use crate::items::{Item, items};
use crate::tokens::{rewrite, tokens};

/// The labels of the names of inlined functions, which each unit numbers from 0.
const DEBUG_LABEL: &str = "$L__info_string";

struct Unit<'a> {
    items: Vec<Item<'a>>,
    number: usize,
    /// Its own names that another unit has too.
    renamed: HashSet<&'a str>,
    /// What is added to its `.file` numbers.
    first_file: u64,
}

/// Links `units`. A name that no unit defines stays external, since the driver may provide it.
pub fn link(mut units: Vec<String>) -> Result<String> {
    within_limit(units.iter().map(|unit| unit.len() as u64).sum())?;
    if units.len() == 1 {
        return Ok(units.remove(0));
    }
    let units = read(&units);
    let definitions = definitions(&units)?;
    let mut module = header(&units)?;
    let mut declared = HashSet::new();
    for unit in &units {
        for item in &unit.items {
            let shared = item.name.filter(|name| !unit.renamed.contains(name));
            let Some(name) = shared else {
                unit.write(&mut module, item, item.text);
                continue;
            };
            let is_first = declared.insert(name);
            match definitions.get(name) {
                // A function is declared where it is first named, and defined in its own unit.
                Some((owner, function)) if function.is_function() => {
                    if std::ptr::eq(*function, item) {
                        unit.write(&mut module, item, item.text);
                    } else if is_first {
                        owner.write(&mut module, function, &format!("{};", function.head));
                    }
                }
                Some((owner, variable)) if is_first => {
                    owner.write(&mut module, variable, variable.text);
                }
                None if is_first => unit.write(&mut module, item, item.text),
                _ => {}
            }
        }
    }
    Ok(module)
}

fn read(texts: &[String]) -> Vec<Unit<'_>> {
    let mut units = Vec::new();
    let (mut owners, mut next_file) = (HashMap::<&str, usize>::new(), 0_u64);
    for (number, text) in texts.iter().enumerate() {
        let (items, first_file) = (Vec::from_iter(items(text)), next_file);
        for name in HashSet::<&str>::from_iter(items.iter().filter_map(|item| item.name)) {
            *owners.entry(name).or_default() += 1;
        }
        let files = items.iter().filter(|item| item.keyword == ".file");
        let files = files.filter_map(|item| tokens(item.text).nth(1)?.parse::<u32>().ok());
        next_file += files.max().map_or(0, |last| u64::from(last) + 1);
        units.push(Unit {
            items,
            number,
            renamed: HashSet::new(),
            first_file,
        });
    }
    for unit in &mut units {
        let is_local = |item: &&Item| {
            item.is_definition()
                && !matches!(item.keyword, ".visible" | ".weak" | ".common" | ".entry")
        };
        let locals = unit
            .items
            .iter()
            .filter(is_local)
            .filter_map(|item| item.name);
        unit.renamed = locals.filter(|name| owners[name] > 1).collect();
    }
    units
}

/// The definition that each name stands for. A weak one yields to any other.
fn definitions<'a>(
    units: &'a [Unit<'a>],
) -> Result<HashMap<&'a str, (&'a Unit<'a>, &'a Item<'a>)>> {
    let is_weak = |item: &Item| matches!(item.keyword, ".weak" | ".common");
    let mut found = HashMap::<_, (_, &Item)>::new();
    for unit in units {
        for item in unit.items.iter().filter(|item| item.is_definition()) {
            let Some(name) = item.name.filter(|name| !unit.renamed.contains(name)) else {
                continue;
            };
            match found.get(name) {
                Some(_) if is_weak(item) => {}
                Some((_, earlier)) if !is_weak(earlier) => {
                    return Err(Error::Link(format!("`{name:.200}` is defined twice")));
                }
                _ => _ = found.insert(name, (unit, item)),
            }
        }
    }
    Ok(found)
}

/// The newest version and target of any unit, and their one address size.
fn header(units: &[Unit]) -> Result<String> {
    let numbers = |item: &Item| -> Vec<u32> {
        let runs = item.text.split(|c: char| !c.is_ascii_digit());
        runs.filter_map(|digits| digits.parse().ok()).collect()
    };
    let mut header = String::new();
    for keyword in [".version", ".target", ".address_size"] {
        let own = units
            .iter()
            .map(|unit| unit.items.iter().find(|item| item.keyword == keyword));
        let all = own.collect::<Option<Vec<_>>>().unwrap_or_default();
        let newest = all.iter().max_by_key(|item| numbers(item));
        let newest = newest.ok_or_else(|| Error::Link(format!("each input needs `{keyword}`")))?;
        if keyword == ".address_size" && all.iter().any(|item| numbers(item) != numbers(newest)) {
            return Err(Error::Link("the inputs differ in `.address_size`".into()));
        }
        // What follows a comma asks for debug sections, which are dropped.
        header.extend(newest.text.split(',').take(1).chain(["\n"]));
    }
    Ok(header)
}

impl Unit<'_> {
    /// Appends `text`, which stands for `item`, with the unit's names and file numbers made unique.
    fn write(&self, module: &mut String, item: &Item, text: &str) {
        let is_dropped = match item.keyword {
            ".version" | ".target" | ".address_size" => true,
            ".section" => !item.has(".debug_str"),
            _ => false,
        };
        if is_dropped {
            return;
        }
        let mut previous = "";
        rewrite(module, text, |token| {
            match std::mem::replace(&mut previous, token) {
                ".file" | ".loc" | "inlined_at" => {
                    Some((u64::from(token.parse::<u32>().ok()?) + self.first_file).to_string())
                }
                _ => (self.renamed.contains(token) || token.starts_with(DEBUG_LABEL))
                    .then(|| format!("{token}$unit{}", self.number)),
            }
        });
        module.push('\n');
    }
}
