//! A kernel's name as its source writes it.
//!
//! Debug information drops the template arguments of a function or a variable that is itself a
//! template argument, so `apply<op<1>>` and `apply<op<2>>` are both `apply<&op>`. They are put back.

use amdgpu_object::MAX_NESTING;

use super::debug_info::{Node, Nodes, attached};

/// How many nodes one name may take to complete. Past that, the rest stays as the compiler wrote it.
const MAX_NODES: usize = 1 << 12;

pub(super) fn source_name(nodes: Nodes<'_>, function: &Node<'_>) -> String {
    Namer {
        nodes,
        budget: MAX_NODES,
    }
    .name(function, 0)
}

struct Namer<'a> {
    nodes: Nodes<'a>,
    budget: usize,
}

impl<'a> Namer<'a> {
    /// The name of a function, a variable or a class, with its scopes.
    fn name(&mut self, node: &Node<'_>, depth: usize) -> String {
        let own = self.completed(node, depth);
        let mut scope = String::new();
        if let Some(outer) = self.nodes.get(node.get("scope"))
            && self.spend(depth)
        {
            scope = self.name(&outer, depth + 1);
        }
        if scope.is_empty() || own.is_empty() {
            scope + &own
        } else {
            format!("{scope}::{own}")
        }
    }

    fn spend(&mut self, depth: usize) -> bool {
        self.budget = self.budget.saturating_sub(1);
        self.budget > 0 && depth < MAX_NESTING
    }

    /// A node's own name, with each function and variable among its template arguments in full.
    fn completed(&mut self, node: &Node<'_>, depth: usize) -> String {
        let mut name = node.name();
        let params = self.nodes.children(node, "templateParams");
        let Some(mut from) = name.find('<') else {
            // The name of a variable template's instance has no arguments at all.
            if !params.is_empty() {
                let arguments: Vec<_> = params.iter().map(|param| self.argument(param)).collect();
                name += &format!("<{}>", arguments.join(", "));
            }
            return name;
        };
        let mut arguments = Vec::new();
        self.collect_symbols(params, depth, &mut arguments);
        for full in arguments {
            let short = without_arguments(&full);
            let Some(start) = find_word(&name, short, from) else {
                continue;
            };
            let end = start + short.len();
            from = end;
            if short != full && !name[end..].starts_with('<') {
                let start = start - usize::from(name[..start].ends_with('&'));
                name.replace_range(start..end, &full);
                from = start + full.len();
            }
        }
        name
    }

    /// The type or the number that a template parameter has.
    fn argument(&self, param: &Node<'a>) -> String {
        match param.get("value") {
            Some(value) => value.rsplit(' ').next().unwrap_or(value).to_owned(),
            None => self
                .nodes
                .resolve(param.get("type"))
                .map(|ty| ty.name)
                .unwrap_or_default(),
        }
    }

    /// Adds the names of the functions and variables among `params`, at any depth and in order.
    fn collect_symbols(&mut self, params: Vec<Node<'a>>, depth: usize, found: &mut Vec<String>) {
        for param in params {
            if !self.spend(depth) {
                return;
            }
            let inner = match param.get("value") {
                Some(pack) if pack.starts_with('!') => self.nodes.children(&param, "value"),
                Some(value) => {
                    if let Some(symbol) = self.symbol(value) {
                        found.push(self.name(&symbol, depth + 1));
                    }
                    continue;
                }
                None => match self.nodes.resolve(param.get("type")) {
                    Some(ty) => self.nodes.children(&ty.node, "templateParams"),
                    None => continue,
                },
            };
            self.collect_symbols(inner, depth + 1, found);
        }
    }

    /// The node of the function or variable in a value such as `ptr @_Z2opILi1EEii`.
    fn symbol(&self, value: &str) -> Option<Node<'a>> {
        let module = self.nodes.0;
        let name = value.split_once('@')?.1.split([' ', ',', ')']).next()?;
        if let Some(&index) = module.by_name.get(name) {
            return self.nodes.get(attached(module.functions[index].suffix));
        }
        let (_, definition) = module.globals.iter().find(|(global, _)| *global == name)?;
        self.nodes
            .get(self.nodes.get(attached(definition))?.get("var"))
    }
}

/// `a::b` for `a::b<int>`.
fn without_arguments(name: &str) -> &str {
    let mut open = 0;
    for (index, byte) in name.bytes().enumerate().rev() {
        match byte {
            b'>' => open += 1,
            b'<' if open == 1 => return &name[..index],
            b'<' => open -= 1,
            _ if open == 0 => break,
            _ => {}
        }
    }
    name
}

/// Where `word` first stands in `text`, from `from` on, and not as part of a longer name.
fn find_word(text: &str, word: &str, from: usize) -> Option<usize> {
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    let mut starts = text[from..]
        .match_indices(word)
        .map(|(start, _)| from + start);
    starts.find(|&start| {
        !text[..start].ends_with(is_name) && !text[start + word.len()..].starts_with(is_name)
    })
}
