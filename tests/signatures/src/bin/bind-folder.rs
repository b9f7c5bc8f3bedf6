//! `bind-folder DIR [CLANG FLAGS]`: infers bindings for each OpenCL file under a folder.

fn main() -> Result<(), &'static str> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let (folder, flags) = args
        .split_first()
        .ok_or("usage: bind-folder DIR [CLANG FLAGS]")?;
    println!(
        "{:?}",
        signature_tests::inference::bind_folder(folder.as_ref(), flags)
    );
    Ok(())
}
