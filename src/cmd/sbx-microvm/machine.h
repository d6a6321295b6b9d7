/*
 * Starts the VM under QEMU, by booting it or by restoring the state that prepare-microvm saved.
 *
 * QEMU refuses to save or load a machine that has a vhost-user-fs device, and virtio-mmio has no
 * hot-plug.  So the machine has an empty PCIe port, and the device is always plugged in last.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/arena.h"
#include "base/error.h"

struct machine {
	struct arena *arena;
	const char *dir;       /* the directory that prepare-microvm fills */
	uint64_t memory_limit; /* the workload's, or 0 */
	bool kvm;
	int output_fd;    /* receives the output of QEMU and of the guest's console */
	int virtiofsd_fd; /* the socket to virtiofsd, or -1 */

	/* Set by machine_start(). */
	pid_t pid;
	int link_fd, memory_fd;
	FILE *qmp; /* the socket for QEMU's control protocol */
};

/*
 * Starts QEMU, and returns once the guest's CPU runs.  After a failure, QEMU's output may explain
 * the cause.
 */
int machine_start(struct machine *machine, struct error *err);

/* Stops the machine, and saves its memory and state in `dir`. */
int machine_save(struct machine *machine, struct error *err);

/*
 * Closes every descriptor but link_fd.  Call it before the guest runs a workload, so that QEMU's
 * control socket is closed by then.
 */
void machine_release(struct machine *machine);
