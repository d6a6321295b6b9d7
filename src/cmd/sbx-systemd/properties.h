/* Translates cgroup v2 settings and annotations to the properties of a systemd unit. */
#pragma once

#include <systemd/sd-bus.h>

#include "base/arena.h"

/*
 * Appends the property for a setting, "FILE=VALUE" or "ANNOTATION=VALUE", to an open array of
 * "(sv)".  Appends nothing for a file with no property, which then applies only in the container's
 * own cgroup.  Returns a negative errno on failure.
 */
int properties_append(struct arena *arena, sd_bus_message *message, const char *setting);
