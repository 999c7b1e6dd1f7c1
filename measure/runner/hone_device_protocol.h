/* What hone exchanges with a device's runner when that lists the devices, or builds kernels. */
#ifndef HONE_DEVICE_PROTOCOL_H
#define HONE_DEVICE_PROTOCOL_H

#include <stdint.h>

enum { LISTED_DEVICES = 64 };

/* hone_device.h comes first. */
typedef struct {
    int32_t count;
    char problem[1024]; /* why there is none */
    hone_device_info devices[LISTED_DEVICES];
} DeviceList;

/* The file at `source` has the options on its first line. */
typedef struct {
    char source[4096], binary[4096];
    int32_t is_exact;
    int64_t block[HONE_GRID_AXES], grid[HONE_GRID_AXES]; /* that it will be launched with */
} BuildRequest;

typedef struct {
    char problem[1024]; /* empty if the binary is written */
} BuildReply;

#endif
