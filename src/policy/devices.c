#include "policy/devices.h"

#include "base/arena.h"

const struct standard_device standard_devices[STANDARD_DEVICES] = {
	{ "/dev/null", 1, 3 },   { "/dev/zero", 1, 5 },    { "/dev/full", 1, 7 },
	{ "/dev/random", 1, 8 }, { "/dev/urandom", 1, 9 }, { "/dev/tty", 5, 0 },
};

bool device_is_standard(uint32_t major, uint32_t minor)
{
	ARRAY_EACH(device, standard_devices)
		if (device->major == major && device->minor == minor)
			return true;
	return false;
}
