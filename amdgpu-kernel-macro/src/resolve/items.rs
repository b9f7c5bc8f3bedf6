//! Resolving each kind of item, and inferring signatures.

use amdgpu_object::internal::spelling::Speller;
use amdgpu_object::internal::{Definition, Reach};
use amdgpu_object::signature::Signature;
use proc_macro2::{Ident, Span, TokenStream};
use syn::ext::IdentExt;
use syn::{Attribute, Error, Result, parse_quote};

use super::bundle::Bundle;
use super::catalog::{Catalog, find_kernels, unknown_kernel};
use super::instances;
use super::kernel::{Kernel, ambiguous};
use super::names::{self, Named};
use super::scope::{Function, Import, Module, Scope, Target, UNCOMPILED, public};
use super::sharing;
use super::structs::Defined;
use crate::syntax::{Declaration, Head, Item, Params};
use crate::text::{identifier, tokens};

/// Resolves the items of one `kernel!`. `krate` is the path of `amdgpu-launch`.
pub(crate) fn resolve<'a>(
    krate: &TokenStream,
    catalog: &'a Catalog,
    items: Vec<Item>,
) -> Scope<'a, Function<'a>> {
    let mut structs = Vec::new();
    let mut declarations = Vec::new();
    let mut modules = Vec::new();
    let mut scope = Scope::new();
    for item in items {
        match item {
            Item::Struct(head) => structs.push(head),
            Item::Kernel(declaration) => declarations.push(declaration),
            Item::Module(head) => modules.push(head),
            Item::Set(set) => scope.sets.push(set),
        }
    }

    let mut block = Block {
        krate,
        catalog,
        defined: Defined::default(),
        scope,
    };
    // With a `repr` or a `cfg`, a struct's name may not stand for the device's layout.
    let is_harmless = |attr: &Attribute| {
        ["doc", "derive", "allow"]
            .iter()
            .any(|name| attr.path().is_ident(name))
    };
    let are_as_generated = structs.iter().flat_map(|head| &head.attrs).all(is_harmless);
    // Structs come first, because inferred signatures use them.
    block.defined.declare(catalog, structs, &mut block.scope);
    for mut declaration in declarations {
        let target = block
            .target(&mut declaration)
            .unwrap_or_else(Target::Failed);
        block.scope.functions.push(Function {
            declaration,
            target,
        });
    }
    for head in modules {
        match block.module(&head) {
            Ok(module) => block.scope.modules.push(module),
            Err(error) => block.scope.errors.push((head, error)),
        }
    }
    sharing::share(&mut block.scope);
    if are_as_generated {
        return block.scope;
    }
    block.scope.map(|function| match function.target {
        Target::Inferred(kernel) => Function {
            target: Target::Candidates(vec![kernel]),
            ..function
        },
        _ => function,
    })
}

struct Block<'k, 'a> {
    krate: &'k TokenStream,
    catalog: &'a Catalog,
    defined: Defined,
    scope: Scope<'a, Function<'a>>,
}

impl<'a> Block<'_, 'a> {
    /// Finds a declaration's kernel, and fills in its parameters if it has no list.
    fn target(&mut self, declaration: &mut Declaration) -> Result<Target<'a>> {
        if self.catalog.stand_in {
            return Ok(Target::Uncompiled);
        }
        let head = &declaration.head;
        let bundles = self.catalog.candidates(head)?;
        if !declaration.generics.is_empty() {
            return self.instances(declaration, &bundles);
        }
        let found = find_kernels(&bundles, head)?;
        let has_params = declaration.params.is_some();
        let Some(&kernel) = found.first() else {
            if head.optional.is_none() || !has_params {
                return Err(unknown_kernel(&bundles, head));
            }
            for bundle in bundles {
                self.scope.depend_on(bundle);
            }
            return Ok(Target::Absent);
        };
        self.scope.depend_on(kernel.bundle);
        if has_params {
            return Ok(Target::Candidates(found));
        }
        if found.len() > 1 {
            return Err(ambiguous(head, &found));
        }
        let signature = described_signature(kernel)
            .map_err(|message| Error::new(head.device_name().1, message))?;
        declaration.params = Some(self.infer(head, kernel.bundle, &signature)?);
        names::refuse_renamed(declaration, &signature)?;
        Ok(Target::Inferred(kernel))
    }

    /// The same for a generic declaration.
    fn instances(
        &mut self,
        declaration: &mut Declaration,
        bundles: &[&'a Bundle],
    ) -> Result<Target<'a>> {
        for bundle in bundles {
            self.scope.depend_on(bundle);
        }
        instances::fill_members(&mut declaration.generics, &self.scope.sets)?;
        let found = instances::find(bundles, declaration)?;
        if declaration.params.is_none() {
            let head = &declaration.head;
            let refuse = |message| Error::new(head.device_name().1, message);
            let Some(first) = found.first() else {
                return Err(unknown_kernel(bundles, head));
            };
            let mut signatures = Vec::new();
            for instance in &found {
                let [kernel] = instance.kernels[..] else {
                    return Err(ambiguous(head, &instance.kernels));
                };
                signatures.push(described_signature(kernel).map_err(refuse)?);
            }
            let (common, names) =
                instances::common_signature(&declaration.generics, &found, &signatures)
                    .map_err(refuse)?;
            let mut params = self.infer(head, first.kernels[0].bundle, &common)?;
            instances::name_types(&mut params, names)?;
            declaration.params = Some(params);
            names::refuse_renamed(declaration, &common)?;
        }
        if found.is_empty() {
            return Ok(Target::Absent);
        }
        let mut all = Vec::new();
        for kernels in found {
            all.push(instances::instance(declaration, kernels)?);
        }
        Ok(Target::Instances(all))
    }

    /// The kernel's parameters. The structs that they need join the block's own if it has any of
    /// them, and else go in a module of the kernel's name.
    fn infer(&mut self, head: &Head, bundle: &Bundle, signature: &Signature) -> Result<Params> {
        let span = head.name.span();
        let held = Definition::used_by(signature, Reach::Held);
        if held.is_empty() || held.iter().any(|layout| self.defined.has(bundle, *layout)) {
            let structs = self.defined.add_for(bundle, signature, head);
            self.scope.structs.extend(structs);
            return self.params(&self.defined.speller(bundle), signature, span);
        }

        let mut module = Module {
            head: Head::new(head.vis.clone(), head.name.clone()),
            about: "The structs that the kernel of the same name takes.".to_owned(),
            scope: Scope::new(),
        };
        module.head.attrs.extend(head.cfgs().cloned());
        let needed = Definition::used_by(signature, Reach::All);
        module.scope.structs = Defined::default().add(bundle, needed, &public(), span);
        self.scope.modules.push(module);
        let speller = Speller::for_code(bundle.structs(), Some(&head.name.to_string()));
        self.params(&speller, signature, span)
    }

    fn params(&self, speller: &Speller<'_>, signature: &Signature, span: Span) -> Result<Params> {
        let text = speller.params(signature);
        syn::parse2(tokens(&text, self.krate, span)?)
    }

    /// `mod name;`: every kernel and struct of a bundle.
    fn module(&mut self, head: &Head) -> Result<Module<'a, Function<'a>>> {
        let mut module = Module {
            head: head.clone(),
            about: UNCOMPILED.to_owned(),
            scope: Scope::new(),
        };
        if self.catalog.stand_in {
            return Ok(module);
        }
        let span = head.name.span();
        let bundle = match &head.bundle {
            Some(bundle) => self.catalog.bundle(&bundle.value(), bundle.span())?,
            None => self.catalog.bundle(&head.name.unraw().to_string(), span)?,
        };
        self.scope.depend_on(bundle);
        module.about = format!("The kernels of the bundle `{}`.", bundle.name);
        let scope = &mut module.scope;
        let mut defined = Defined::default();
        scope.structs = defined.add(bundle, bundle.structs().all(), &public(), span);
        let (named, contested) = names::of_kernels(bundle);
        for (name, reason) in contested {
            scope.unusable.push((identifier(&name, span), reason));
        }
        for Named {
            kernel,
            name,
            alias,
        } in named
        {
            let name = identifier(&name, span);
            if let Some(alias) = alias {
                let mut head = Head::new(public(), identifier(&alias, span));
                head.attrs.push(parse_quote!(#[doc(hidden)]));
                let path = vec![Ident::new("self", span), name.clone()];
                scope.imports.push(Import { head, path });
            }
            let signature = match described_signature(kernel) {
                Ok(signature) => signature,
                Err(reason) => {
                    scope.unusable.push((name, reason));
                    continue;
                }
            };
            // Targets that each know part of a struct make one that none of them has.
            let needed = Definition::used_by(&signature, Reach::All);
            scope
                .structs
                .extend(defined.add(bundle, needed, &public(), span));
            scope.functions.push(Function {
                declaration: Declaration {
                    head: Head::new(public(), name),
                    generics: Vec::new(),
                    params: Some(self.params(&defined.speller(bundle), &signature, span)?),
                    conditions: Vec::new(),
                },
                target: Target::Inferred(kernel),
            });
        }
        Ok(module)
    }
}

/// The kernel's signature, if parameters can be inferred from it.
fn described_signature(kernel: Kernel<'_>) -> std::result::Result<Signature, String> {
    let signature = kernel.signature()?;
    if signature.opaque.is_some() {
        let name = kernel.display_name();
        return Err(format!(
            "the assembly of `{name}` does not describe its arguments; list them, as in \
             `{name}(n: u32, data: &mut [f32])`"
        ));
    }
    Ok(signature)
}
