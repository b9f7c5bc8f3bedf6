// Three kernels whose names, headers and metadata come from macros, loops and conditionals.
.hsa_code_object_version 2,1
.hsa_code_object_isa
.include "include/scale.inc"
.include "include/header.inc"

.macro kernel name, bias
    .p2align 8
    .globl \name
    .amdgpu_hsa_kernel \name
\name:
    header 4*\bias, 108
    .rept \bias
        s_nop 0
    .endr
    scale .option.machine_version_major, \bias
.endm

.text
.set FLOAT_MODE, 0xc0
.irp bias, 4, 5
    kernel biased\bias, \bias
.endr

.if .option.machine_version_major == 9
    FLOAT_MODE = 0xf0
.else
    FLOAT_MODE = 0x35
.endif
.p2align 8
.amdgpu_hsa_kernel described
described: header 200, 16, 1024
    scale .option.machine_version_major, 6

.if 0
.include "include/missing.inc"
.amdgpu_hsa_kernel never
never:
    header 4, 8
.endif

.macro describe size
    .amd_amdgpu_hsa_metadata
    { Version: [ 1, 0 ],
        Kernels:
        - { Name: described, SymbolName: 'described@kd',
            Attrs:
              { ReqdWorkGroupSize: [ \size, 1, 1 ] }
            CodeProps:
              { KernargSegmentSize: 16, GroupSegmentFixedSize: 1024, PrivateSegmentFixedSize: 0,
                KernargSegmentAlign: 8, WavefrontSize: 64, MaxFlatWorkGroupSize: \size }
            Args:
            - { Name: y, Size: 8, Align: 8, ValueKind: GlobalBuffer, ValueType: U32, TypeName: 'uint*', AddrSpaceQual: Global }
            - { Name: n, Size: 4, Align: 4, ValueKind: ByValue, ValueType: U32, TypeName: 'uint' }
          }
    }
    .end_amd_amdgpu_hsa_metadata
.endm

.altmacro
describe %8*8
