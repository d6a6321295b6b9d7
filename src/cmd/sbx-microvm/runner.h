/*
 * sbx-microvm, the level's runner.  It forks the hub, which starts the engines and is the
 * only one to talk to the guest, and then is the hub's client, as each exec is.  A client hands
 * its streams over, passes signals on, and ends as its process in the guest did.
 */
#pragma once

#include <sys/types.h>

#include "microvm/link.h"
#include "runner/runner.h"

#define RUNNER_SOCKET_DIR "/run"
#define RUNNER_SOCKET "microvm"

/*
 * A client sends packets of one int32_t.  The first says whether it has a terminal, and comes with
 * the descriptor of its job; the next three bring its streams; the rest are signals.  The hub
 * answers once, with a struct frame_exit.
 */
enum { CLIENT_RESIZED = -1 }; /* in place of a signal */

/* Returns when the process has ended. */
int client_attend(struct arena *arena, int hub_fd, const struct runner_spec *job,
		  struct frame_exit *exit, struct error *err);

/* `memory_limit` is the workload's, or 0. */
_Noreturn void hub_main(int client_fd, int listener_fd, uint64_t memory_limit);

/* Becomes nobody, with no capabilities, under the allow-list of the hardened profiles. */
int runner_confine(struct error *err);

/* Starts a program that ends when we do.  It gets `fds` as they are numbered, and no others. */
pid_t runner_spawn(const char *const *argv, int output_fd, const int *fds, size_t count,
		   struct error *err);

/* Starts virtiofsd, while we still have the capabilities for it.  Returns QEMU's socket to it. */
int runner_serve_files(struct arena *arena, int output_fd, pid_t *pid, struct error *err);

/* Boots a VM from the prepared folder, and saves it there. */
int runner_save(const char *dir, uint64_t memory_limit, struct error *err);
