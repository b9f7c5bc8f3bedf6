//! Which functions and data a kernel's machine code names, and what follows from that.
//!
//! Metadata cannot tell these things: without optimisation, a kernel lists every hidden argument
//! whether or not it uses one. Compilers form each address from the program counter in one fixed
//! way, so the code is searched for that, with no decoding.

use std::collections::HashSet;

use object::{ObjectSymbol, SymbolIndex};

use super::code_object::{CodeObject, Relocation, Symbol, SymbolKind};
use super::reporting::{ASSERT_VARIABLE, PRINTF_VARIABLE};
use crate::error::Result;
use crate::metadata::{KernelMetadata, Metadata};
use crate::target::Family;

/// `s_getpc_b64` and `ds_gws_barrier`, with zeros for their registers, and `s_sleep 1`.
struct Opcodes {
    get_pc: u32,
    global_barrier: Option<u32>,
    sleep: u32,
}

impl Opcodes {
    fn of(family: Family) -> Self {
        let (get_pc, global_barrier, sleep) = match family {
            Family::Gfx8 | Family::Gfx9 => (0xbe80_1c00, Some(0xd93b_0000), 0xbf8e_0001),
            Family::Gfx10 => (0xbe80_1f00, Some(0xd876_0000), 0xbf8e_0001),
            Family::Gfx11 => (0xbe80_4700, Some(0xd876_0000), 0xbf83_0001),
            Family::Gfx12 => (0xbe80_4700, None, 0xbf83_0001),
            Family::Gfx13 => (0xbe80_1f00, None, 0xbf8e_0001),
        };
        Self {
            get_pc,
            global_barrier,
            sleep,
        }
    }
}

/// The field of a scalar instruction that names the register it writes.
const DESTINATION: u32 = 0x007f_0000;
/// How many words after `s_getpc_b64` the addition of the distance may start.
const ADDITION_WITHIN: usize = 4;
/// How far the opcodes of `s_setpc_b64` and `s_swappc_b64` are from that of `s_getpc_b64`.
const JUMPS: [u32; 2] = [0x100, 0x200];
const LARGEST_SCALAR: u64 = 8;
/// The start of the name of a variable that marks each HIP source, and that no code uses.
const HIP_MARK: &str = "__hip_cuid_";

/// A way of launching that a kernel needs, beyond an ordinary dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SpecialLaunch {
    /// All its work-groups wait for each other, as in `this_grid().sync()`.
    Cooperative,
    /// It launches kernels itself, with OpenCL's `enqueue_kernel`.
    DeviceEnqueue,
    /// Its work-groups run in clusters.
    Clusters,
}

/// An object's symbols and relocations, in the order of their addresses.
struct Map<'o, 'a> {
    object: &'o CodeObject<'a>,
    opcodes: Opcodes,
    symbols: &'o [(u64, SymbolIndex)],
    relocations: &'o [Relocation],
}

/// One `s_getpc_b64` of a function.
struct Computed {
    /// The first of its two registers.
    register: u32,
    /// What the register then holds, unless the code differs from a compiler's.
    address: Option<u64>,
}

impl<'o, 'a> Map<'o, 'a> {
    fn new(object: &'o CodeObject<'a>) -> Result<Self> {
        let is_placed = |symbol: &Symbol<'_>| {
            symbol.size > 0 && matches!(symbol.kind, SymbolKind::Function | SymbolKind::Data)
        };
        let symbols = object.tables.by_address.get_or_init(|| {
            let mut symbols = Vec::new();
            for entry in object.elf_symbols() {
                if let Some(symbol) = Symbol::new(entry).filter(is_placed) {
                    symbols.push((symbol.address, symbol.size, entry.index()));
                }
            }
            symbols.sort_by_key(|&(address, size, _)| (address, size));
            let symbols = symbols.into_iter();
            symbols
                .map(|(address, _, index)| (address, index))
                .collect()
        });
        let relocations = object.tables.relocations.get_or_init(|| {
            let mut relocations = object.relocations()?;
            relocations.sort_by_key(|relocation| relocation.address);
            Ok(relocations)
        });
        Ok(Self {
            object,
            opcodes: Opcodes::of(object.target().processor().family()),
            symbols,
            relocations: relocations.as_ref().map_err(Clone::clone)?,
        })
    }

    fn symbol_at(&self, address: u64) -> Option<Symbol<'a>> {
        let after = self.symbols.partition_point(|&(start, _)| start <= address);
        let &(_, index) = self.symbols[..after].last()?;
        let symbol = self.object.symbol_by_index(index)?;
        (address - symbol.address < symbol.size).then_some(symbol)
    }

    /// The words of a function, or none for data.
    fn code(&self, symbol: &Symbol<'_>) -> Vec<u32> {
        if symbol.kind != SymbolKind::Function {
            return Vec::new();
        }
        let bytes = self.object.image_bytes(symbol.address, symbol.size);
        let (words, _) = bytes.unwrap_or_default().as_chunks();
        words.iter().copied().map(u32::from_le_bytes).collect()
    }

    /// The addresses that a function computes from the program counter.
    fn computed_addresses(&self, function: &Symbol<'_>, code: &[u32]) -> Vec<Computed> {
        let mut addresses = Vec::new();
        for (index, &word) in code.iter().enumerate() {
            if word & !DESTINATION != self.opcodes.get_pc {
                continue;
            }
            // A scalar operation on that register and a literal of 32 or 64 bits, into the same.
            let register = word & DESTINATION;
            let addition = 0x8000_fe00 | register | register >> 16;
            let mut following = code[index + 1..].windows(2).take(ADDITION_WITHIN);
            let pair = following.find(|pair| pair[0] & 0xc07f_feff == addition);
            let counter = function.address.wrapping_add(4 * (index as u64 + 1));
            addresses.push(Computed {
                register: register >> 16,
                address: pair.map(|pair| counter.wrapping_add_signed((pair[1] as i32).into())),
            });
        }
        addresses
    }

    /// The addresses that a loader stores in these bytes.
    fn stored_addresses(&self, start: u64, len: u64) -> impl Iterator<Item = u64> {
        let first = self
            .relocations
            .partition_point(|relocation| relocation.address < start);
        self.relocations[first..]
            .iter()
            .take_while(move |relocation| relocation.address - start < len)
            .map(|relocation| relocation.target)
    }

    /// The symbols at these addresses, and all that they lead to.
    fn reachable(&self, mut pending: Vec<u64>) -> Vec<Symbol<'a>> {
        let mut seen = HashSet::new();
        let mut reached = Vec::new();
        while let Some(address) = pending.pop() {
            match self.symbol_at(address) {
                Some(symbol) if seen.insert(symbol.address) => {
                    let computed = self.computed_addresses(&symbol, &self.code(&symbol));
                    pending.extend(computed.iter().filter_map(|each| each.address));
                    pending.extend(self.stored_addresses(symbol.address, symbol.size));
                    reached.push(symbol);
                }
                // An entry of the global offset table has no symbol.
                None if seen.insert(address) => pending.extend(self.stored_addresses(address, 1)),
                _ => {}
            }
        }
        reached
    }

    /// Whether the function at `entry`, and all that it calls, form addresses only to call them.
    ///
    /// Any other address may be a variable's, wherever it points: a compiler adds the constant
    /// part of an index to it, as in `counts[id - 5000]`.
    fn only_calls(&self, entry: u64) -> bool {
        // A later generation may have other opcodes.
        if self.object.target().processor().version()[0] > 13 {
            return false;
        }
        let mut seen = HashSet::from([entry]);
        let mut pending = vec![entry];
        while let Some(address) = pending.pop() {
            let Some(function) = self.symbol_at(address) else {
                return false;
            };
            let code = self.code(&function);
            let mut stored = self.stored_addresses(function.address, function.size);
            if function.address != address || code.is_empty() || stored.next().is_some() {
                return false;
            }
            for Computed { register, address } in self.computed_addresses(&function, &code) {
                let jumps = JUMPS.map(|jump| (self.opcodes.get_pc + jump) | register);
                let is_jump = |word: &u32| jumps.contains(&(word & !DESTINATION));
                match address {
                    Some(callee) if code.iter().any(is_jump) => {
                        if seen.insert(callee) {
                            pending.push(callee);
                        }
                    }
                    _ => return false,
                }
            }
        }
        true
    }
}

impl CodeObject<'_> {
    /// The address of a kernel's first instruction.
    fn entry(&self, kernel: &KernelMetadata) -> Result<u64> {
        let offset = self
            .descriptor(&kernel.symbol)?
            .kernel_code_entry_byte_offset;
        let descriptor = self
            .symbol(&kernel.symbol)
            .map_or(0, |symbol| symbol.address);
        Ok(descriptor.wrapping_add_signed(offset))
    }

    /// What `kernel` needs beyond an ordinary dispatch, if anything. `metadata` is the object's.
    pub fn special_launch(
        &self,
        metadata: &Metadata,
        kernel: &KernelMetadata,
    ) -> Result<Option<SpecialLaunch>> {
        if kernel
            .cluster_dims
            .is_some_and(|size| size.iter().any(|&groups| groups > 1))
        {
            return Ok(Some(SpecialLaunch::Clusters));
        }
        let lists = |kind: &str| kernel.args.iter().any(|arg| arg.value_kind == kind);
        // No kernel uses both of these, so one that lists both lists everything.
        let has_grid_counter = lists("hidden_multigrid_sync_arg") && !lists("hidden_default_queue");
        let handles = self.tables.enqueue_handles.get_or_init(|| {
            let blocks = metadata.kernels.iter();
            blocks
                .filter_map(|block| block.device_enqueue_symbol.clone())
                .collect()
        });
        let map = Map::new(self)?;
        for symbol in map.reachable(vec![self.entry(kernel)?]) {
            if handles.contains(symbol.name) {
                return Ok(Some(SpecialLaunch::DeviceEnqueue));
            }
            // ROCm's library waits at the hardware's barrier or, on some GPUs, sleeps on a counter.
            let code = map.code(&symbol);
            let is_barrier =
                |pair: &[u32]| Some(pair[0]) == map.opcodes.global_barrier && pair[1] >> 16 == 0;
            let has_inlined_wait = has_grid_counter
                && !symbol.name.starts_with("__ockl_")
                && code.contains(&map.opcodes.sleep);
            if ["__ockl_grid_sync", "__ockl_multi_grid_sync"].contains(&symbol.name)
                || has_inlined_wait
                || code.windows(2).any(is_barrier)
            {
                return Ok(Some(SpecialLaunch::Cooperative));
            }
        }
        Ok(None)
    }

    /// Whether `kernel` may call HIP's `printf`, as `amdgpu-build` compiles that.
    pub fn calls_hip_printf(&self, kernel: &KernelMetadata) -> Result<bool> {
        if self.symbol(PRINTF_VARIABLE).is_none() {
            return Ok(false);
        }
        let calls_are_direct = self.symbol_bytes(PRINTF_VARIABLE)?.ends_with(&[0; 8]);
        if kernel.has_unknown_calls() && !calls_are_direct {
            return Ok(true);
        }
        let reached = Map::new(self)?.reachable(vec![self.entry(kernel)?]);
        Ok(reached.iter().any(|symbol| symbol.name == PRINTF_VARIABLE))
    }

    /// Whether any writable byte belongs to the program, and not to the launcher or the compiler.
    /// Bytes are counted because a variable need not have a symbol.
    fn has_variables(&self) -> bool {
        *self.tables.has_variables.get_or_init(|| {
            let mut bytes = self.writable_bytes();
            if bytes == 0 {
                return false;
            }
            for symbol in self.symbols() {
                let is_exempt = symbol.name.starts_with(HIP_MARK)
                    || [ASSERT_VARIABLE, PRINTF_VARIABLE].contains(&symbol.name);
                if is_exempt && self.is_writable(symbol.address) {
                    bytes = bytes.saturating_sub(symbol.size);
                }
            }
            bytes > 0
        })
    }

    fn is_writable(&self, address: u64) -> bool {
        let mut segments = self.segments();
        segments
            .any(|segment| segment.writable && address.wrapping_sub(segment.address) < segment.size)
            && !self.is_relocated_constant(address)
    }

    /// Whether `kernel` may reach a variable of this object that kernels can write.
    ///
    /// In an object that has one, it is false only for a compiler's kernel whose calls are all
    /// known, and which forms the address of no data at all.
    pub fn uses_variables(&self, kernel: &KernelMetadata) -> Result<bool> {
        if !self.has_variables() {
            return Ok(false);
        }
        // Clang says this of HIP too. Assembly may branch out of its symbol.
        let is_compiled = kernel.language.as_deref() == Some("OpenCL C");
        if !is_compiled || kernel.has_unknown_calls() {
            return Ok(true);
        }
        Ok(!Map::new(self)?.only_calls(self.entry(kernel)?))
    }

    /// Whether kernels may go on using a variable's first value after the host has overwritten it,
    /// as far as the object tells. A bundle's signatures know better.
    ///
    /// A compiler copies a constant's value into the code, and puts the variable in a read-only
    /// segment. HIP's `__constant__` goes there too, but in HIP only a `const` scalar is copied. So
    /// in an object from HIP source, a constant is a read-only scalar that no kernel refers to.
    pub fn is_constant(&self, metadata: &Metadata, variable: &Symbol<'_>) -> Result<bool> {
        if self.is_writable(variable.address) {
            return Ok(false);
        }
        if !self.has_symbol_like(HIP_MARK) {
            return Ok(true);
        }
        if variable.size > LARGEST_SCALAR {
            return Ok(false);
        }
        let entries = metadata.kernels.iter().map(|kernel| self.entry(kernel));
        let reached = Map::new(self)?.reachable(entries.collect::<Result<_>>()?);
        Ok(!reached
            .iter()
            .any(|symbol| symbol.address == variable.address))
    }
}
