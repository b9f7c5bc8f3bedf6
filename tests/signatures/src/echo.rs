//! Random signatures and nested structs, each written in OpenCL C and in Rust, with a kernel that
//! echoes every field. Nothing here computes a layout: the two compilers do.

use fastrand::Rng;

/// OpenCL C's name, Rust's name, and the size in bits.
const SCALARS: [(&str, &str, u32); 11] = [
    ("char", "i8", 8),
    ("uchar", "u8", 8),
    ("short", "i16", 16),
    ("ushort", "u16", 16),
    ("int", "i32", 32),
    ("uint", "u32", 32),
    ("long", "i64", 64),
    ("ulong", "u64", 64),
    ("half", "Half", 16),
    ("float", "f32", 32),
    ("double", "f64", 64),
];

#[derive(Clone, Debug)]
enum Type {
    Scalar(usize),
    Vector(usize, usize),
    Array(Box<Type>, usize),
    Struct(usize),
}

#[derive(Clone, Debug)]
struct Struct {
    packed: bool,
    fields: Vec<(String, Type)>,
}

/// One kernel with its structs. The last struct also comes back through a pointer.
#[derive(Clone, Debug)]
pub struct Case {
    seed: u64,
    structs: Vec<Struct>,
    /// Each type, and whether it is behind a pointer.
    params: Vec<(Type, bool)>,
}

/// A number inside a value: its path in C and in Rust, its scalar and its bits.
struct Leaf {
    c: String,
    rust: String,
    scalar: usize,
    bits: u64,
}

/// The cases that the tests use.
pub fn cases() -> impl Iterator<Item = Case> {
    (0..24).map(Case::new)
}

/// All cases as one OpenCL source.
pub fn source() -> String {
    let kernels: String = cases().map(|case| case.kernel()).collect();
    format!("#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n{kernels}")
}

fn random_type(random: &mut Rng, structs: usize, arrays: bool) -> Type {
    let scalar = random.usize(..SCALARS.len());
    match random.u8(..10) {
        0..2 => Type::Vector(scalar, [2, 3, 3, 4, 8, 16][random.usize(..6)]),
        2..4 if arrays => Type::Array(
            Box::new(random_type(random, structs, true)),
            random.usize(1..4),
        ),
        4..6 if structs > 0 => Type::Struct(random.usize(..structs)),
        _ => Type::Scalar(scalar),
    }
}

fn join<T>(items: impl IntoIterator<Item = T>, text: impl FnMut(T) -> String) -> String {
    items.into_iter().map(text).collect()
}

impl Type {
    /// Whether Rust wants it wrapped in `Unaligned` in a packed struct.
    fn may_be_aligned(&self) -> bool {
        !matches!(self, Self::Scalar(_))
    }

    /// A type that differs in one place.
    fn changed(&self, random: &mut Rng) -> Self {
        let mut other = |scalar| (scalar + random.usize(1..SCALARS.len())) % SCALARS.len();
        match self {
            Self::Scalar(scalar) => Self::Scalar(other(*scalar)),
            Self::Vector(scalar, 3) => Self::Vector(*scalar, 4),
            Self::Vector(scalar, lanes) => Self::Vector(other(*scalar), *lanes),
            Self::Array(element, 1) => Self::Array(element.clone(), 2),
            Self::Array(element, len) => Self::Array(Box::new(element.changed(random)), *len),
            Self::Struct(_) => Self::Scalar(other(0)),
        }
    }
}

impl Case {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut structs = Vec::new();
        for index in 0..random.usize(1..4) {
            let count = random.usize(2..5);
            let fields =
                (0..count).map(|i| (format!("f{i}"), random_type(&mut random, index, true)));
            structs.push(Struct {
                fields: fields.collect(),
                packed: random.u8(..4) == 0,
            });
        }
        // Every struct is a parameter, so that a change to any of them shows.
        let mut types: Vec<_> = (0..structs.len()).map(Type::Struct).collect();
        types.extend((0..random.usize(1..6)).map(|_| random_type(&mut random, 0, false)));
        random.shuffle(&mut types);
        let params = types
            .into_iter()
            .map(|ty| (ty, random.u8(..3) == 0))
            .collect();
        Self {
            seed,
            structs,
            params,
        }
    }

    /// The name of the kernel, and of the Rust module.
    pub fn name(&self) -> String {
        format!("echo{}", self.seed)
    }

    /// Every way to change one type, or to exchange two neighbouring fields.
    pub fn mutants(&self) -> Vec<Self> {
        let mut random = Rng::with_seed(self.seed);
        let mut mutants = Vec::new();
        let mut add = |change: &mut dyn FnMut(&mut Self)| {
            mutants.push(self.clone());
            change(mutants.last_mut().expect("just pushed"));
        };
        for (index, (ty, _)) in self.params.iter().enumerate() {
            add(&mut |case| case.params[index].0 = ty.changed(&mut random));
        }
        for (owner, layout) in self.structs.iter().enumerate() {
            for (index, (_, ty)) in layout.fields.iter().enumerate() {
                add(&mut |case| case.structs[owner].fields[index].1 = ty.changed(&mut random));
                if index > 0 {
                    add(&mut |case| case.structs[owner].fields.swap(index - 1, index));
                }
            }
        }
        mutants
    }

    fn last_struct(&self) -> Type {
        Type::Struct(self.structs.len() - 1)
    }

    fn c_declaration(&self, ty: &Type, name: &str) -> String {
        match ty {
            Type::Scalar(scalar) => format!("{} {name}", SCALARS[*scalar].0),
            Type::Vector(scalar, lanes) => format!("{}{lanes} {name}", SCALARS[*scalar].0),
            Type::Array(element, len) => self.c_declaration(element, &format!("{name}[{len}]")),
            Type::Struct(index) => format!("Case{}Struct{index} {name}", self.seed),
        }
    }

    fn rust_type(&self, ty: &Type) -> String {
        match ty {
            Type::Scalar(scalar) => SCALARS[*scalar].1.to_owned(),
            Type::Vector(scalar, lanes) => {
                let (first, rest) = SCALARS[*scalar].0.split_at(1);
                format!("{}{rest}{lanes}", first.to_uppercase())
            }
            Type::Array(element, len) => format!("[{}; {len}]", self.rust_type(element)),
            Type::Struct(index) => format!("Case{}Struct{index}", self.seed),
        }
    }

    /// A random value as a Rust expression. Its numbers are added to `leaves`.
    fn value(
        &self,
        ty: &Type,
        (c, rust): (&str, &str),
        random: &mut Rng,
        leaves: &mut Vec<Leaf>,
    ) -> String {
        let mut part = |ty: &Type, c_step: String, rust_step: String| {
            self.value(
                ty,
                (&format!("{c}{c_step}"), &format!("{rust}{rust_step}")),
                random,
                leaves,
            ) + ","
        };
        match ty {
            Type::Vector(scalar, lanes) => {
                let lanes = join(0..*lanes, |i| {
                    part(
                        &Type::Scalar(*scalar),
                        format!(".s{i:x}"),
                        format!(".to_array()[{i}]"),
                    )
                });
                format!("{}::from([{lanes}])", self.rust_type(ty))
            }
            Type::Array(element, len) => format!(
                "[{}]",
                join(0..*len, |i| part(
                    element,
                    format!("[{i}]"),
                    format!("[{i}]")
                ))
            ),
            Type::Struct(index) => {
                let Struct { packed, fields } = &self.structs[*index];
                let fields = join(fields, |(name, ty)| match *packed && ty.may_be_aligned() {
                    true => format!(
                        "{name}: Unaligned({}),",
                        part(ty, format!(".{name}"), format!(".{name}.get()"))
                    ),
                    false => format!(
                        "{name}: {}",
                        part(ty, format!(".{name}"), format!(".{name}"))
                    ),
                });
                format!("{} {{ {fields} }}", self.rust_type(ty))
            }
            Type::Scalar(scalar) => {
                let (_, name, size) = SCALARS[*scalar];
                // With its second bit clear, a float is never a NaN.
                let bits = (random.u64(..) & !(1 << 62)) >> (64 - size);
                leaves.push(Leaf {
                    c: c.to_owned(),
                    rust: rust.to_owned(),
                    scalar: *scalar,
                    bits,
                });
                format!("{name}::from_le_bytes({bits}u{size}.to_le_bytes())")
            }
        }
    }

    /// Each argument's expression, the numbers in them, and those of the struct that comes back.
    fn values(&self) -> (Vec<String>, Vec<Leaf>, Vec<Leaf>) {
        let mut random = Rng::with_seed(!self.seed);
        let (mut sent, mut returned) = (Vec::new(), Vec::new());
        let args = self
            .params
            .iter()
            .enumerate()
            .map(|(index, (ty, pointer))| {
                let (star, borrow) = if *pointer { ("*", "&") } else { ("", "") };
                borrow.to_owned()
                    + &self.value(
                        ty,
                        (&format!("({star}p{index})"), ""),
                        &mut random,
                        &mut sent,
                    )
            });
        let args = args.collect();
        self.value(
            &self.last_struct(),
            ("(*back)", "back"),
            &mut random,
            &mut returned,
        );
        (args, sent, returned)
    }

    fn kernel(&self) -> String {
        let structs = join(
            self.structs.iter().enumerate(),
            |(index, Struct { packed, fields })| {
                let fields = join(fields, |(name, ty)| self.c_declaration(ty, name) + "; ");
                let packed = if *packed {
                    "__attribute__((packed))"
                } else {
                    ""
                };
                format!(
                    "typedef struct {packed} {{ {fields}}} {};\n",
                    self.c_declaration(&Type::Struct(index), "")
                )
            },
        );
        let params = join(
            self.params.iter().enumerate(),
            |(index, (ty, pointer))| match pointer {
                true => format!("global {}, ", self.c_declaration(ty, &format!("*p{index}"))),
                false => format!("{}, ", self.c_declaration(ty, &format!("p{index}"))),
            },
        );
        let unsigned = |scalar: usize| SCALARS[1 + 2 * (SCALARS[scalar].2 / 8).ilog2() as usize].0;
        let (_, sent, returned) = self.values();
        let echo = join(
            sent.iter().enumerate(),
            |(index, Leaf { c, scalar, .. })| {
                format!("    out[{index}] = as_{}({c});\n", unsigned(*scalar))
            },
        );
        let back = join(
            returned,
            |Leaf {
                 c, scalar, bits, ..
             }| {
                format!(
                    "    {c} = as_{}(({}){bits}UL);\n",
                    SCALARS[scalar].0,
                    unsigned(scalar)
                )
            },
        );
        let last = self.c_declaration(&self.last_struct(), "*back");
        format!(
            "{structs}kernel void {}({params}global ulong *out, global {last}) {{\n{echo}{back}}}\n",
            self.name()
        )
    }

    fn declaration(&self) -> String {
        let params = join(self.params.iter().enumerate(), |(index, (ty, pointer))| {
            format!(
                "p{index}: {}{}, ",
                if *pointer { "&" } else { "" },
                self.rust_type(ty)
            )
        });
        let last = self.rust_type(&self.last_struct());
        format!(
            "kernel!({}({params}out: &mut [u64], back: &mut {last}));",
            self.name()
        )
    }

    /// The structs and the `kernel!`, on one line.
    pub fn declarations(&self) -> String {
        let structs = join(
            self.structs.iter().enumerate(),
            |(index, Struct { packed, fields })| {
                let fields = join(fields, |(name, ty)| match *packed && ty.may_be_aligned() {
                    true => format!("{name}: Unaligned<{}>, ", self.rust_type(ty)),
                    false => format!("{name}: {}, ", self.rust_type(ty)),
                });
                let (repr, name) = (
                    if *packed { "C, packed" } else { "C" },
                    self.rust_type(&Type::Struct(index)),
                );
                format!(
                    "#[derive(Clone, Copy, DeviceData)] #[repr({repr})] struct {name} {{ {fields}}} "
                )
            },
        );
        format!(
            "use amdgpu_launch::{{*, vector::*}}; {structs}{}",
            self.declaration()
        )
    }

    /// A module whose `run` launches the kernel and compares every number. A second declaration
    /// in it checks the structs that the module `generated` got from the bundle.
    pub fn module(&self) -> String {
        let (args, sent, returned) = self.values();
        let start = self.value(
            &self.last_struct(),
            ("", ""),
            &mut Rng::with_seed(0),
            &mut Vec::new(),
        );
        let checks = join(
            returned,
            |Leaf {
                 rust, scalar, bits, ..
             }| {
                format!(
                    "assert_eq!({{ {rust} }}.to_le_bytes(), {bits}u{}.to_le_bytes(), {rust:?});\n",
                    SCALARS[scalar].2
                )
            },
        );
        let (name, expected) = (
            self.name(),
            sent.iter().map(|leaf| leaf.bits).collect::<Vec<_>>(),
        );
        format!(
            "mod {name} {{ {declarations}
                mod with_generated {{ use amdgpu_launch::{{*, vector::*}}; use super::super::generated::*; {declaration} }}
                pub fn run(gpu: &Device) {{
                    let (mut out, mut back) = ([0u64; {len}], {start});
                    unsafe {{ {name}(gpu.grid(1), {args}, &mut out, &mut back) }}.unwrap();
                    assert_eq!(out, {expected:?}, {name:?});
                    {checks}
                }}
            }}\n",
            declarations = self.declarations(),
            declaration = self.declaration(),
            len = expected.len(),
            args = args.join(", "),
        )
    }
}
