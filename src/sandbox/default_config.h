/* The config that `spec` writes, which is also where a sandbox starts from. */
#pragma once

#include "libocispec/config.h"

/* Fills in a config that runs `sh` on a read-only "rootfs", in all namespaces but user and time. */
void default_config(struct arena *arena, struct oci_config *config);

/* Adds a user namespace in which the caller is the config's user, and nobody else exists. */
void default_config_make_rootless(struct arena *arena, struct oci_config *config);
