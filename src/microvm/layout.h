/* What the level, its runner, the guest's init and prepare-microvm agree on. */
#pragma once

#include <stdint.h>

#include "base/arena.h"

#define MICROVM_QEMU "/usr/bin/qemu-system-x86_64"
#define MICROVM_VIRTIOFSD "/usr/lib/qemu/virtiofsd"

/* In the prepared folder.  The last three may be missing. */
#define MICROVM_KERNEL "kernel"
#define MICROVM_INITRAMFS "initramfs"
#define MICROVM_MEMORY "memory" /* of the saved VM */
#define MICROVM_STATE "state"   /* of its CPU and devices */
#define MICROVM_KVM "kvm"       /* a folder that only root enters, with a node "kvm" open to all */

/* In the jail. */
#define MICROVM_DIR "/vm"

/* What the jail gets beyond the workload's limit: for QEMU, virtiofsd and the guest's kernel. */
#define MICROVM_MEMORY_OVERHEAD (INT64_C(256) << 20)

/* The jail's limit: the engines' threads, and a runner for each exec. */
#define MICROVM_PIDS 128

/* The size of the VM that is saved in `dir`, or 0 if there is none that this QEMU made. */
uint64_t microvm_saved_memory(struct arena *arena, const char *dir);
