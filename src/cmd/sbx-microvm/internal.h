/*
 * sbx-microvm runs a workload in a QEMU virtual machine.  The runtime starts it inside the jail,
 * the container around QEMU: once as init, and once more for each `sbx-runtime exec`.
 *
 * The first of these processes forks the VM server, which starts virtiofsd and QEMU, and is the
 * only process that communicates with the guest.  Each sbx-microvm process is then a client of that
 * server, and represents one process in the guest.  It passes its streams to the server, forwards
 * signals, and exits with the guest process's status.  microvm/server.h has their protocol.
 */
#pragma once

#include <sys/types.h>

#include "cmd/sbx-microvm/machine.h"
#include "microvm/server.h"
#include "runner/runner.h"

/*
 * Asks the server to run the spec's process, waits for it to end, and fills `exit`.  Takes
 * ownership of spec->extra_fd.
 */
int vm_client_run(struct arena *arena, int server_fd, const struct runner_spec *spec,
		  struct frame_exit *exit, struct error *err);

/*
 * Runs the VM server until the container's first process has ended, and then exits.  client_fd is
 * connected to the first client, and later clients connect to listener_fd.
 */
_Noreturn void vm_server_main(int client_fd, int listener_fd, struct machine_needs needs);

/* Becomes the user nobody, drops all capabilities, and loads the system-call allow-list. */
int drop_privileges(struct error *err);

/*
 * Starts a program that is killed when the caller exits, and returns its pid.  Its stdout and
 * stderr are output_fd.  It inherits `fds` under the same numbers, and no other descriptors.
 */
pid_t backend_spawn(const char *const *argv, int output_fd, const int *fds, size_t count,
		    struct error *err);

/* Starts virtiofsd, and returns a socket to it for QEMU.  Call it before drop_privileges(). */
int backend_start_virtiofsd(struct arena *arena, int output_fd, pid_t *pid, struct error *err);

/*
 * Boots a VM from the kernel and initramfs in `dir`, and saves the running VM's state in `dir`.
 * Containers resume from that state, which is much faster than booting.
 */
int vm_boot_and_save(const char *dir, struct machine_needs needs, struct error *err);
