typedef struct {
    uchar tag;
    double values[23];
    ushort tail;
} Wide;
