/* Translates cgroup v2 settings to the properties of a systemd unit. */
#pragma once

#include <systemd/sd-bus.h>

/*
 * Appends the property for a setting, "FILE=VALUE", to an open array of "(sv)", and modifies
 * `setting`.  Appends nothing for a file with no property, which then applies only in the
 * container's own cgroup.  Returns a negative errno on failure.
 */
int properties_append(sd_bus_message *message, char *setting);
