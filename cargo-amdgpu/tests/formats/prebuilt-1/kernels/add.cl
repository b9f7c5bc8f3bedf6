#include "index.h"
kernel void add(global int *data) { data[INDEX] += BY; }
