//! The files through which KFD describes the machine: the CPUs' nodes, then one for each GPU.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs, io, thread};

use amdgpu_object::Feature;
use test_support::rocm::variable;

use crate::config::{CPU_NODES, GPUS, Gpu, LARGE_BAR, LargeBar};
use crate::fatal;

const HOST_MEMORY: u64 = 32 << 30;
const COMPUTE_UNITS: u64 = 8;

const CAPABILITY_DOORBELL_2_0: u64 = 2 << 12;
const CAPABILITY_SRAM_ECC: u64 = 1 << 26;
const HEAP_SYSTEM: u64 = 0;
const HEAP_PUBLIC_VRAM: u64 = 1;
/// Device memory that the host cannot reach, as without a resizable BAR.
const HEAP_PRIVATE_VRAM: u64 = 2;
const LINK_BETWEEN_CPUS: u64 = 1;
const LINK_PCIE: u64 = 2;
const LINK_XGMI: u64 = 11;
const CACHE_GPU_DATA: u64 = 0b1001;

/// The folder that stands in for `/sys/class/kfd/kfd`.
pub static ROOT: LazyLock<PathBuf> = LazyLock::new(|| {
    let parent = env::var_os(variable::FILES)
        .unwrap_or_else(|| fatal(format_args!("{} is not set", variable::FILES)));
    describe()
        .write(parent.as_ref())
        .unwrap_or_else(|error| fatal(format_args!("cannot write to {parent:?}: {error}")))
});

#[derive(Default, Hash)]
struct Tree(Vec<(String, String)>);

impl Tree {
    fn file(&mut self, path: String, value: impl ToString) {
        self.0.push((path, value.to_string() + "\n"));
    }

    fn properties(&mut self, folder: String, properties: &[(&str, u64)]) {
        let lines = properties.iter().map(|(key, n)| format!("{key} {n}"));
        let text = lines.collect::<Vec<_>>().join("\n");
        self.file(format!("{folder}/properties"), text);
    }

    fn memory(&mut self, node: usize, heap: u64, bytes: u64) {
        let properties = [
            ("heap_type", heap),
            ("size_in_bytes", bytes),
            ("width", 128),
            ("mem_clk_max", 1600),
        ];
        self.properties(format!("nodes/{node}/mem_banks/0"), &properties);
    }

    /// A node's direct links, each as its other end, kind and weight. ROCm derives the others.
    fn links(&mut self, node: usize, links: &[(usize, u64, u64)]) {
        for (index, &(to, kind, weight)) in links.iter().enumerate() {
            let properties = [
                ("type", kind),
                ("node_from", node as u64),
                ("node_to", to as u64),
                ("weight", weight),
                ("flags", 1),
            ];
            self.properties(format!("nodes/{node}/io_links/{index}"), &properties);
        }
    }

    /// Processes that abort cannot clean up, so equal machines share a folder named by its content.
    fn write(&self, parent: &Path) -> io::Result<PathBuf> {
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        let root = parent.join(format!("{:016x}", hasher.finish()));
        if root.exists() {
            return Ok(root);
        }
        fs::create_dir_all(parent)?;
        let draft = tempfile::tempdir_in(parent)?;
        for (name, text) in &self.0 {
            let path = draft.path().join("topology").join(name);
            fs::create_dir_all(path.parent().unwrap_or(&path))?;
            fs::write(path, text)?;
        }
        match fs::rename(draft.path(), &root) {
            Err(error) if !root.exists() => Err(error),
            _ => Ok(root),
        }
    }
}

fn describe() -> Tree {
    let mut tree = Tree::default();
    tree.file("generation_id".into(), 1);
    tree.file("system_properties".into(), "platform_oem 0");
    for node in 0..*CPU_NODES {
        describe_cpu(&mut tree, node);
    }
    for gpu in GPUS.iter() {
        describe_gpu(&mut tree, gpu);
    }
    tree
}

/// A link between a CPU and a GPU.
fn bus_link(to: usize) -> (usize, u64, u64) {
    match *LARGE_BAR {
        Some(LargeBar::Xgmi) => (to, LINK_XGMI, 13),
        _ => (to, LINK_PCIE, 20),
    }
}

fn describe_cpu(tree: &mut Tree, node: usize) {
    let others = (0..*CPU_NODES).filter(|&other| other != node);
    let mut links: Vec<_> = others.map(|other| (other, LINK_BETWEEN_CPUS, 32)).collect();
    // KFD lists a link to a GPU only for a large BAR.
    if LARGE_BAR.is_some() {
        let attached = GPUS.iter().filter(|gpu| gpu.cpu_node() == node);
        links.extend(attached.map(|gpu| bus_link(gpu.node())));
    }
    tree.file(format!("nodes/{node}/gpu_id"), 0);
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let cpu = [
        ("cpu_cores_count", cores as u64),
        ("simd_count", 0),
        ("mem_banks_count", 1),
        ("io_links_count", links.len() as u64),
        ("max_engine_clk_ccompute", 3000),
    ];
    tree.properties(format!("nodes/{node}"), &cpu);
    tree.memory(node, HEAP_SYSTEM, HOST_MEMORY);
    tree.links(node, &links);
}

fn describe_gpu(tree: &mut Tree, gpu: &Gpu) {
    let node = gpu.node();
    let [major, minor, stepping] = gpu.target.processor().version().map(u64::from);
    let version = major * 10_000 + minor * 100 + stepping;
    let (simds_per_cu, waves_per_simd, lanes) = if major < 10 { (4, 10, 64) } else { (2, 16, 32) };
    let lds_bytes = u64::from(gpu.target.processor().max_lds_bytes());
    let sram_ecc =
        u64::from(gpu.target.feature(Feature::Sramecc) == Some(true)) * CAPABILITY_SRAM_ECC;
    let first_simd = 0x8000_0000 + 0x1000 * gpu.index as u64;
    let properties = [
        ("cpu_cores_count", 0),
        ("simd_count", COMPUTE_UNITS * simds_per_cu),
        ("mem_banks_count", 1),
        ("caches_count", 2),
        ("io_links_count", 1),
        ("simd_id_base", first_simd),
        ("max_waves_per_simd", waves_per_simd),
        ("lds_size_in_kb", lds_bytes / 1024),
        ("wave_front_size", lanes),
        ("array_count", 1),
        ("simd_arrays_per_engine", 1),
        ("cu_per_simd_array", COMPUTE_UNITS),
        ("simd_per_cu", simds_per_cu),
        ("max_slots_scratch_cu", 32),
        ("gfx_target_version", version),
        ("vendor_id", 0x1002),
        // An ID that ROCm's tables lack, so that it goes by the version above.
        ("device_id", 0xfffe),
        ("location_id", (node as u64) << 8),
        ("drm_render_minor", gpu.render_minor().into()),
        ("num_sdma_engines", 1),
        ("num_sdma_queues_per_engine", 2),
        ("num_cp_queues", 24),
        ("max_engine_clk_fcompute", 2000),
        ("fw_version", 1000),
        ("capability", CAPABILITY_DOORBELL_2_0 | sram_ecc),
        ("unique_id", gpu.id().into()),
        ("num_xcc", 1),
    ];
    tree.file(format!("nodes/{node}/gpu_id"), gpu.id());
    tree.properties(format!("nodes/{node}"), &properties);
    let heap = LARGE_BAR.map_or(HEAP_PRIVATE_VRAM, |_| HEAP_PUBLIC_VRAM);
    tree.memory(node, heap, gpu.vram);
    tree.links(node, &[bus_link(gpu.cpu_node())]);
    for (level, kilobytes) in [(1, 16), (2, 1024)] {
        let cache = [
            ("processor_id_low", first_simd),
            ("level", level),
            ("size", kilobytes),
            ("cache_line_size", 64),
            ("type", CACHE_GPU_DATA),
        ];
        tree.properties(format!("nodes/{node}/caches/{}", level - 1), &cache);
    }
}
