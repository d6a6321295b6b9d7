/*
 * Facts about the host that are needed to apply a profile to a config and to plan a launch.  The
 * facts are gathered first, and passed to both steps.
 */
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
	bool rootless;       /* the runtime is not root in the initial user namespace */
	uint64_t known_caps; /* capabilities that the kernel supports */
	uint64_t held_caps;  /* the runtime's permitted capabilities */
	uint64_t max_files;  /* the runtime's hard RLIMIT_NOFILE */
	uint64_t max_signals, max_queue_bytes; /* its soft RLIMIT_SIGPENDING and RLIMIT_MSGQUEUE */
	int oom_score_adj;                     /* the runtime's, which a container would inherit */
	int64_t monotonic_s, boottime_s;       /* CLOCK_MONOTONIC and CLOCK_BOOTTIME */
	LIST(struct host_disk) disks;          /* filled in only by host_list_disks() */
};

/* A path on the host that a bundle mounts into a container. */
struct host_path {
	const char *real; /* without symbolic links; NULL if the path was not found */
	mode_t mode;
	dev_t device; /* of a device node */
	long magic;   /* the *_MAGIC number of its filesystem */
	bool is_root; /* the host's root directory, under whatever name */
	bool is_dev;  /* a directory of the filesystem that holds the host's devices */
	LIST(struct host_path) below; /* filled in only by host_inspect_below() */
};

typedef LIST(const char *) host_mount_points;

/* Fills in `facts`, except for the list of disks. */
int host_probe(struct host_facts *facts, bool rootless, struct error *err);

/* Fills facts->disks with the block devices in /sys/block whose size is not 0. */
int host_list_disks(struct arena *arena, struct host_facts *facts, struct error *err);

/* Resolves `path`, following symbolic links, and describes the file in `out`. */
int host_inspect(struct arena *arena, const char *path, struct host_path *out, struct error *err);

/*
 * Fills dir->below with the mounts below a directory, unless it is the host's root.  `points`
 * caches the host's mount table between calls, and must start empty.
 */
int host_inspect_below(struct arena *arena, host_mount_points *points, struct host_path *dir,
		       struct error *err);
