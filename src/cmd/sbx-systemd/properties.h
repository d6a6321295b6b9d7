/* cgroup v2 settings as the properties of a systemd unit. */
#pragma once

#include <systemd/sd-bus.h>

/*
 * Appends what stands for a setting, "FILE=VALUE", to an open array of "(sv)".  Those that act
 * within the container's own cgroup alone may have no property.  Fails with a negative errno.
 */
int properties_append(sd_bus_message *message, char *setting);
