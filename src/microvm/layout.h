/*
 * The paths and sizes that the isolation level microvm, its runner sbx-microvm, and prepare-microvm
 * share.  The jail is the container around the runner and QEMU.
 */
#pragma once

#include <stdint.h>

#include "base/arena.h"

#define MICROVM_QEMU "/usr/bin/qemu-system-x86_64"

/* The files in the directory that prepare-microvm fills.  The last three may be missing. */
#define MICROVM_KERNEL "kernel"
#define MICROVM_INITRAMFS "initramfs"
#define MICROVM_MEMORY "memory" /* the saved VM's memory */
#define MICROVM_STATE "state"   /* the state of the saved VM's CPU and devices */
#define MICROVM_KVM "kvm"       /* a root-only directory with a device node "kvm" of mode 0666 */

/* Where the jail has that directory.  Must not change: see protocol/runner_spec.h. */
#define MICROVM_DIR "/vm"

/*
 * The memory that the jail gets beyond the workload's limit, for QEMU, virtiofsd and the guest's
 * kernel.
 */
#define MICROVM_MEMORY_OVERHEAD (INT64_C(256) << 20)

/* The jail's limit of tasks, which covers the backends' threads and a runner for each exec. */
#define MICROVM_PIDS 128

/*
 * Returns the memory size of the VM that is saved in `dir`, or 0 if there is none, or if QEMU was
 * installed after the VM was saved.
 */
uint64_t microvm_saved_memory(struct arena *arena, const char *dir);
