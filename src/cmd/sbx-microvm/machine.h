/*
 * The VM under QEMU: booted, or continued from where prepare-microvm saved it.
 *
 * QEMU refuses to save or load a machine that has a vhost-user-fs device, and virtio-mmio cannot
 * take one later.  So the machine has an empty PCIe port, and the device is always plugged in last.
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
	const char *dir;       /* as prepare-microvm made it */
	uint64_t memory_limit; /* the workload's, or 0 */
	bool kvm;
	int output_fd; /* for what QEMU and the guest's console have to say */
	int files_fd;  /* the socket to virtiofsd, or -1 */

	/* Results. */
	pid_t pid;
	int link_fd, memory_fd;
	FILE *control; /* QMP */
};

/* Returns once the guest's CPU runs.  If this fails, QEMU's output may say more. */
int machine_start(struct machine *machine, struct error *err);

/* Writes the running machine to its folder. */
int machine_save(struct machine *machine, struct error *err);

/* Lets go of all but link_fd, and so of QMP, before the guest is given anything to run. */
void machine_release(struct machine *machine);
