/* What the files of this directory share. */
#pragma once

#include "container/attachment.h"
#include "container/container.h"
#include "container/handle.h"
#include "launch/launch.h"
#include "monitor/output.h"

/* The socket in a container's directory on which init waits.  `start` removes it. */
#define CONTAINER_START_SOCKET "gate"

enum { CONTAINER_LOCK_TIMEOUT_MS = 60000, CONTAINER_EXIT_TIMEOUT_MS = 2000 };

/* container.c */

/* Adds init's start time and pidfd inode, which guard against pid reuse, and saves c->init. */
int container_save_init(struct container *c, int pidfd, struct error *err);

/* Returns the absolute path of the container's directory, which owns its claims; or NULL. */
const char *container_path(const struct container *c, struct error *err);

/* Fills in what a launch needs to know about its container. */
void container_fill_launch(const struct container *c, struct launch *launch);

/* Sends SIGKILL to init if it is alive, marked so that the monitor does not blame a limit. */
int container_kill_init(const struct container *c, struct error *err);

/* scope_properties.c */

/* Fills in scope->properties from the bundle's annotations, as far as the profile allows. */
int scope_properties_select(struct preparation *prep, struct cgroup_scope *scope,
			    struct error *err);

/* start.c */

/* Lets a waiting init run its program, gives up the lock, and runs the poststart hooks. */
int container_run_program(struct container *c, struct launch *launch, struct error *err);

/* broker.c */

/* Starts the container's broker or finds its pod's, and adds the files of trust.h to the plan. */
int handle_set_up_broker(struct container_handle *h, struct error *err);

/* command_link.c */

/* Creates the link to an exec, and queues the program's descriptor 3 on it unless that is NULL. */
int command_link_open(const int *extra_fd, int *near_fd, int *far_fd, struct error *err);

/* Waits until the program has a pid inside the backend, and returns that pid. */
pid_t command_link_wait_for_pid(int fd, struct error *err);

/* Signals the program's process group, or `all` of the exec, and waits until that is done. */
int command_link_signal(int fd, int signal, bool all, struct error *err);

/* Changes the result of a program that has ended, if the backend has hidden a memory limit. */
void command_link_correct_verdict(int fd, struct result *result);

/* attachment.c */

/* Fails if the options do not suit the process.  Makes the caller's streams usable inside. */
int attachment_check(const struct attachment *attachment, const struct plan_process *process,
		     struct error *err);

/* Sets launch->program_fds.  Output that is captured or limited goes through `pipes`. */
int attachment_open_streams(const struct attachment *attachment, bool limits_output,
			    struct output_pipes *pipes, struct launch *launch, struct error *err);

/* Hands the caller the terminal, the pidfd and the pid file, where it has asked for them. */
int attachment_deliver(const struct attachment *attachment, const struct launch *launch,
		       struct error *err);
