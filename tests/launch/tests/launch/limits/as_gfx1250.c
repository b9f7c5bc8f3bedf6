// HIP 6.3 on a gfx1201, which says that the GPU is a gfx1250 and takes objects marked as that.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>

enum { TARGET_NAME_AT = 1160, MACHINE_AT = 48, GFX1201 = 0x4e };

int hipGetDevicePropertiesR0600(char *properties, int device) {
    int (*real)(char *, int) = dlsym(RTLD_NEXT, __func__);
    int status = real(properties, device);
    strcpy(properties + TARGET_NAME_AT, "gfx1250");
    return status;
}

int hipModuleLoadData(void *module, char *image) {
    int (*real)(void *, char *) = dlsym(RTLD_NEXT, __func__);
    image[MACHINE_AT] = GFX1201;
    return real(module, image);
}
