#ifndef __HIPCC__
#error "this source asks for HIP's headers"
#endif
#include_next <hip/hip_common.h>
