//! Kernels' names and parameter types, from the debug information in a module.

mod debug_info;
mod names;
mod reader;

use std::cell::OnceCell;
use std::collections::HashMap;

use amdgpu_object::signature::{LinkedStructs, ParamKind, Signature, Type};
use serde::{Deserialize, Serialize};

use super::module::{Function, Module};
use debug_info::{Node, Nodes, attached};
use reader::Reader;

/// A kernel as its source declares it.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Kernel {
    source_name: String,
    params: Vec<Param>,
    linked: LinkedStructs,
}

#[derive(Debug, Serialize, Deserialize)]
struct Param {
    name: Option<String>,
    is_pointer: bool,
    /// The value's type, or what the pointer points to.
    ty: Type,
    pointee_align: Option<u64>,
}

impl Kernel {
    /// Adds what the source says to a signature that was made from metadata.
    pub fn describe(&self, signature: &mut Signature) {
        if self.source_name != signature.name {
            signature.source_name = Some(self.source_name.clone());
        }
        if self.params.len() != signature.params.len() {
            return;
        }
        signature.linked.clone_from(&self.linked);
        for (param, declared) in signature.params.iter_mut().zip(&self.params) {
            if declared.name.is_some() {
                param.name.clone_from(&declared.name);
            }
            let ty = declared.ty.clone();
            match &mut param.kind {
                ParamKind::Global { pointee, .. } | ParamKind::Local { pointee }
                    if declared.is_pointer =>
                {
                    *pointee = ty;
                    param.pointee_align = declared.pointee_align;
                }
                // The metadata calls a struct that holds nothing but a pointer a pointer.
                ParamKind::Value(_) | ParamKind::Global { .. }
                    if !declared.is_pointer && ty.size() == u64::from(param.size) =>
                {
                    param.kind = ParamKind::Value(ty);
                }
                _ => {}
            }
        }
    }
}

pub(super) struct DebugInfo<'a> {
    nodes: Nodes<'a>,
    /// Parameters' names, by their function's node and their number.
    names: OnceCell<HashMap<(&'a str, usize), String>>,
}

impl<'a> DebugInfo<'a> {
    pub fn new(module: &'a Module<'a>) -> Self {
        Self {
            nodes: Nodes(module),
            names: OnceCell::new(),
        }
    }

    pub fn kernel(&self, kernel: &Function<'a>) -> Option<Kernel> {
        let reference = attached(kernel.suffix)?;
        let function = self.nodes.get(Some(reference))?;
        let types = self
            .nodes
            .list(self.nodes.get(function.get("type"))?.get("types"));
        let mut reader = Reader::new(self.nodes, self.states_exact_align(&function));
        let mut params = Vec::new();
        // The first type is the result's.
        for (number, &declared) in types.iter().enumerate().skip(1) {
            let resolved = self.nodes.resolve(Some(declared));
            let pointer = resolved.filter(|resolved| resolved.node.is_pointer());
            let (mut ty, pointee_align) = match &pointer {
                Some(pointer) => reader.pointee(pointer.node.get("baseType")),
                None => (reader.parameter(Some(declared)), None),
            };
            // A struct's alignment is inferred from its fields, unless the IR states it.
            if let Type::Struct(layout) | Type::Overlay(layout) = &mut ty
                && let Some(align) = kernel
                    .params
                    .get(number - 1)
                    .and_then(|param| stated_align(param))
            {
                layout.align = align;
            }
            params.push(Param {
                name: self.param_name(&function, reference, number),
                is_pointer: pointer.is_some(),
                ty,
                pointee_align,
            });
        }
        Some(Kernel {
            source_name: names::source_name(self.nodes, &function),
            params,
            linked: reader.linked(),
        })
    }

    /// Whether a variable is declared `const`. `definition` is what follows its `=`.
    pub fn is_const(&self, definition: &'a str) -> Option<bool> {
        let expression = self.nodes.get(attached(definition))?;
        let variable = self.nodes.get(expression.get("var"))?;
        Some(self.nodes.is_const(variable.get("type")))
    }

    /// Whether the compiler of a function gives a struct's true alignment where it gives one, as
    /// under `#pragma pack`. Clang 15 gives the attribute's number, which may be lower.
    fn states_exact_align(&self, function: &Node<'_>) -> bool {
        let version = || {
            let producer = self.nodes.get(function.get("unit"))?.get("producer")?;
            let (major, _) = producer.split_once("clang version ")?.1.split_once('.')?;
            major.parse::<u32>().ok()
        };
        version().is_some_and(|major| major >= 19)
    }

    fn param_name(&self, function: &Node<'_>, reference: &'a str, number: usize) -> Option<String> {
        // An optimised function lists its variables, parameters first.
        let variables = self.nodes.list(function.get("retainedNodes"));
        let name = match self.nodes.get(variables.get(number - 1).copied()) {
            Some(variable) if variable.get("arg") == Some(&number.to_string()) => variable.name(),
            _ => self
                .names
                .get_or_init(|| self.all_param_names())
                .get(&(reference, number))?
                .clone(),
        };
        (!name.is_empty()).then_some(name)
    }

    fn all_param_names(&self) -> HashMap<(&'a str, usize), String> {
        let mut names = HashMap::new();
        let variables = self.nodes.0.nodes_with("!DILocalVariable(");
        for variable in variables.filter_map(Node::parse) {
            if let Some(scope) = variable.get("scope")
                && let Some(Ok(number)) = variable.get("arg").map(str::parse)
            {
                names.insert((scope, number), variable.name());
            }
        }
        names
    }
}

fn stated_align(param: &str) -> Option<u64> {
    param
        .split_once(" align ")?
        .1
        .split(' ')
        .next()?
        .parse()
        .ok()
}
