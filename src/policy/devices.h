/* The devices that every container gets, and the only ones that a hardened one does. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct standard_device {
	const char *path;
	uint32_t major, minor; /* of a character device */
};

enum { STANDARD_DEVICES = 6 };

extern const struct standard_device standard_devices[STANDARD_DEVICES];

bool device_is_standard(uint32_t major, uint32_t minor);
