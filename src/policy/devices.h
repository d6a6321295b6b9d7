/*
 * The standard devices.  Every container gets them, and a container with a hardened profile, such
 * as `strict`, gets no others.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct standard_device {
	const char *path;
	uint32_t major, minor; /* of a character device */
};

enum { STANDARD_DEVICES = 6 };

extern const struct standard_device standard_devices[STANDARD_DEVICES];

/* Returns whether these are the numbers of a character device in standard_devices. */
bool device_is_standard(uint32_t major, uint32_t minor);
