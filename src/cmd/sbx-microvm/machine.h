/*
 * Starts the VM under QEMU, by booting it or by restoring the state that prepare-microvm saved.
 *
 * QEMU refuses to save or load a machine that has a vhost-user-fs device, and virtio-mmio has no
 * hot-plug.  So the machine has an empty PCIe port, and the device is always plugged in last.  A
 * second port is for the network device, which a VM with a sealed network never gets.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/arena.h"
#include "base/file.h"

/* What a container asks of its VM. */
struct machine_needs {
	uint64_t memory_limit; /* the workload's, or 0 */
	unsigned cpus;         /* 0: as many as the saved VM has */
	bool network;
};

struct machine {
	struct arena *arena;
	const char *dir; /* the directory that prepare-microvm fills */
	struct machine_needs needs;
	bool kvm;
	int output_fd;    /* receives the output of QEMU and of the guest's console */
	int virtiofsd_fd; /* the socket to virtiofsd, or -1 */

	/* Set by machine_start(). */
	bool restores; /* it starts from the saved VM */
	uint64_t memory;
	unsigned cpus;
	pid_t pid;
	int link_fd, memory_fd;
	FILE *qmp; /* the socket for QEMU's control protocol */
};

/* machine.c */

/* Returns the path of a file in `dir`. */
const char *machine_path(const struct machine *m, const char *name);

/* Sets `restores`, `memory` and `cpus`.  The saved VM is used if it is large enough. */
void machine_choose_size(struct machine *m);

/* Returns whether the VM is large enough for a workload with that memory limit. */
bool machine_can_hold(const struct machine *m, uint64_t limit);

/* Copies the saved VM's memory into memory_fd. */
int saved_vm_load_memory(const struct machine *m, struct error *err);

/* Writes the files of a saved VM, from a stopped machine and the state of its CPUs and devices. */
int saved_vm_write(const struct machine *m, struct file_text state, struct error *err);

/* qemu.c */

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
