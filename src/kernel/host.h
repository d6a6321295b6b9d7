/* What policy and planning need to know about the machine, gathered before they run. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/arena.h"
#include "base/error.h"

struct host_disk {
	uint32_t major, minor;
};

struct host_facts {
	bool rootless;       /* not root of the first user namespace */
	uint64_t known_caps; /* that the kernel has */
	uint64_t held_caps;  /* that we have */
	uint64_t max_files;  /* our hard RLIMIT_NOFILE */
	int oom_score_adj;   /* ours, which a container would inherit */
	int64_t monotonic_s, boottime_s;
	LIST(struct host_disk) disks; /* filled in only by host_list_disks() */
};

/* A path on the host that a bundle wants to show a container. */
struct host_path {
	const char *real; /* without links; NULL if it was not found */
	mode_t mode;
	dev_t device; /* of a device node */
	long magic;   /* of its filesystem */
	bool is_root; /* the host's root directory, under whatever name */
	bool is_dev;  /* a directory of the filesystem that holds the host's devices */
	LIST(struct host_path) below; /* filled in only by host_inspect_below() */
};

typedef LIST(const char *) host_mount_points;

void host_probe(struct host_facts *facts, bool rootless);

/* The block devices that hold anything. */
int host_list_disks(struct arena *arena, struct host_facts *facts, struct error *err);

int host_inspect(struct arena *arena, const char *path, struct host_path *out, struct error *err);

/* What is mounted below a directory.  `points` starts empty, and saves work in the next call. */
int host_inspect_below(struct arena *arena, host_mount_points *points, struct host_path *dir,
		       struct error *err);
