/*
 * sbx-microvm, the runner of the microvm level.
 *
 * The container's first runner forks the VM server, which starts the backends (virtiofsd and QEMU)
 * and is the only process that communicates with the guest.  That runner, and the runner of each
 * exec, is then a client of the server.  A client passes its streams to the server, forwards
 * signals, and exits as its process in the guest did.
 */
#pragma once

#include <sys/types.h>

#include "microvm/link.h"
#include "runner/runner.h"

/* Where the server listens in the jail.  Must not change: see protocol/runner_spec.h. */
#define SERVER_SOCKET_DIR "/run"
#define SERVER_SOCKET "microvm"

/*
 * A client sends packets of one int32_t.  The first is true if the process has a terminal, and
 * carries a descriptor with the runner spec.  The next three carry stdin, stdout and stderr.  The
 * rest are signal numbers.  The server replies once, with a struct frame_exit.
 */
enum { CLIENT_RESIZED = -1 }; /* sent in place of a signal number when the terminal is resized */

/* Asks the server to run the spec's process, waits for it to end, and fills `exit`. */
int vm_client_run(struct arena *arena, int server_fd, const struct runner_spec *spec,
		  struct frame_exit *exit, struct error *err);

/*
 * Runs the VM server until the container's first process has ended, and then exits.  client_fd is
 * connected to the first runner, and execs connect to listener_fd.  `memory_limit` is the
 * workload's, or 0.
 */
_Noreturn void vm_server_main(int client_fd, int listener_fd, uint64_t memory_limit);

/* Becomes the user nobody, with no capabilities, under the hardened profiles' allow-list. */
int drop_privileges(struct error *err);

/*
 * Starts a program that is killed when the caller exits, and returns its pid.  Its stdout and
 * stderr are output_fd.  It inherits `fds` under the same numbers, and no other descriptors.
 */
pid_t backend_spawn(const char *const *argv, int output_fd, const int *fds, size_t count,
		    struct error *err);

/* Starts virtiofsd, and returns a socket to it for QEMU.  Call it before drop_privileges(). */
int backend_start_virtiofsd(struct arena *arena, int output_fd, pid_t *pid, struct error *err);

/* Boots a VM from the kernel and initramfs in `dir`, and saves the VM there. */
int vm_boot_and_save(const char *dir, uint64_t memory_limit, struct error *err);
