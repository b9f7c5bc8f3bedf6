target triple = "amdgcn-amd-amdhsa"

declare i64 @_Z13get_global_idj(i32)

define amdgpu_kernel void @NAME(ptr addrspace(1) %in, ptr addrspace(1) %out) {
  %i = call i64 @_Z13get_global_idj(i32 0)
  %from = getelementptr i32, ptr addrspace(1) %in, i64 %i
  %to = getelementptr i32, ptr addrspace(1) %out, i64 %i
  %value = load i32, ptr addrspace(1) %from
  %negated = sub i32 0, %value
  store i32 %negated, ptr addrspace(1) %to
  ret void
}
