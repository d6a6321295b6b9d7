/* The device filter: the eBPF program that decides which devices a cgroup may use. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"

enum { DEVICE_MKNOD = 1, DEVICE_READ = 2, DEVICE_WRITE = 4, DEVICE_ALL_ACCESS = 7 };
enum { DEVICE_BLOCK = 1, DEVICE_CHAR = 2 };
enum { DEVICE_ANY = -1, DEVICE_MAX_RULES = 4096 };

struct device_rule {
	bool allow;
	int32_t type, major, minor; /* each may be DEVICE_ANY */
	int32_t access;
};

typedef LIST(struct device_rule) device_rules;

/*
 * Compiles and loads the rules, and returns the program's descriptor.  For each kind of access the
 * last matching rule decides, and without one the access is denied.
 *
 * The kernel is slow to verify a program, so callers that pass the same `hint_dir`, which may be
 * NULL, reuse an identical program that is already loaded.
 */
int devices_load(const device_rules *rules, const char *hint_dir, struct error *err);

/* Attaches a program from devices_load() to a v2 cgroup. */
int devices_attach(int cgroup_fd, int program_fd, struct error *err);
