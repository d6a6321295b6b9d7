/*
 * The paths and sizes that the isolation level microvm, its runner sbx-microvm, and prepare-microvm
 * share.  The jail is the container around the runner and QEMU.
 */
#pragma once

#include <stdint.h>

#include "base/arena.h"

#define MICROVM_QEMU "/usr/bin/qemu-system-x86_64"

/* The files in the directory that prepare-microvm fills.  The last four may be missing. */
#define MICROVM_KERNEL "kernel"
#define MICROVM_INITRAMFS "initramfs"
#define MICROVM_MEMORY "memory" /* the saved VM's memory */
#define MICROVM_STATE "state"   /* the state of the saved VM's CPU and devices */
#define MICROVM_CPUS "cpus"     /* the number of the saved VM's CPUs, in decimal */
#define MICROVM_KVM "kvm"       /* a root-only directory with a device node "kvm" of mode 0666 */

/* Where the jail has that directory.  Must not change: see protocol/runner_spec.h. */
#define MICROVM_DIR "/vm"

/*
 * The memory that the jail gets beyond the workload's limit, for QEMU, virtiofsd and the guest's
 * kernel.
 */
#define MICROVM_MEMORY_OVERHEAD (INT64_C(256) << 20)

/* The jail's limit of tasks, which covers the backends' threads and two processes for each exec. */
#define MICROVM_PIDS 640

#define MICROVM_MAX_CPUS 64

/*
 * The network between the guest and QEMU, which makes each of the guest's connections again in the
 * jail.  The gateway takes those, and answers DNS queries to any address.
 */
#define MICROVM_NETWORK "198.18.1.0/24"
#define MICROVM_NETMASK "255.255.255.0"
#define MICROVM_ROUTER "198.18.1.2"
#define MICROVM_ADDRESS "198.18.1.15"
#define MICROVM_RESOLVER "198.18.0.1"

/*
 * Returns the memory size of the VM that is saved in `dir`, or 0 if there is none, or if QEMU was
 * installed after the VM was saved.
 */
uint64_t microvm_saved_memory(struct arena *arena, const char *dir);
